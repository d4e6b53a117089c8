#include "limit.h"

#include <csignal>
#include <iostream>
#include <stdexcept>

namespace witness {

using namespace std::chrono_literals;

void watch_lift(pid_t pid, const std::string& cgroup, Time patience) {
  KernelFile events(cgroup + "/memory.events");
  KernelFile usage(cgroup + "/memory.current");
  KernelFile maximum(cgroup + "/memory.max");
  const auto brake = KernelFile(cgroup + "/memory.high").read_number();
  if (brake == 0) throw std::runtime_error("no brake is set");
  const auto limit = maximum.read_number();
  const auto earlier_events = field(events.read(), "high ");
  become_punctual();
  require(kill(pid, SIGUSR1) == 0, "start the burst");

  const Time deadline = now() + patience;
  Onset reached;
  std::optional<Time> lifted;
  for (Metronome metronome; !lifted && now() < deadline; metronome.wait(1ms)) {
    const auto current_limit = maximum.read_number();
    if (current_limit == 0) break;
    const bool braked =
        reached.time() || usage.read_number() > brake || field(events.read(), "high ") > earlier_events;
    const Time time = now();
    reached.sample(time, braked);
    if (current_limit != limit) lifted = time;
  }

  std::cout << std::boolalpha << R"({"reached":)" << reached.time().has_value()  //
            << R"(,"lifted":)" << lifted.has_value()                             //
            << R"(,"lift_ms":)" << interval(reached.time(), lifted)              //
            << R"(,"uncertainty_ms":)" << milliseconds(reached.uncertainty()) << "}\n";
}

void watch_change(std::int64_t limit, const std::string& cgroup, Time patience) {
  KernelFile maximum(cgroup + "/memory.max");
  become_punctual();
  const Time deadline = now() + patience;
  Onset changed;
  for (Metronome metronome; !changed.time() && now() < deadline; metronome.wait(2ms)) {
    const bool differs = maximum.read_number() != limit;
    changed.sample(now(), differs);
  }
  std::cout << R"({"uptime_ms":)" << interval(Time{}, changed.time()) << "}\n";
}

}  // namespace witness
