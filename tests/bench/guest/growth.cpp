#include "growth.h"

#include <sys/statvfs.h>

#include <algorithm>
#include <csignal>
#include <iostream>

namespace witness {
namespace {

using namespace std::chrono_literals;

// What is left of the resource, by kubelet's formulas.
class Gauge {
 public:
  explicit Gauge(const Growth& growth) : growth_(growth) {}

  std::int64_t read() {
    if (growth_.resource == Resource::kPids) {
      const std::string_view load = loadavg_.read();
      return most_tasks_ - field(load.substr(load.find('/')), "/");
    }
    struct statvfs disk{};
    require(statvfs(growth_.directory.c_str(), &disk) == 0, "statvfs");
    const bool bytes = growth_.resource == Resource::kBytes;
    return static_cast<std::int64_t>(bytes ? disk.f_bavail * disk.f_frsize : disk.f_ffree);
  }

 private:
  const Growth& growth_;
  KernelFile loadavg_{"/proc/loadavg"};
  std::int64_t most_tasks_ = std::min(KernelFile("/proc/sys/kernel/pid_max").read_number(),
                                      KernelFile("/proc/sys/kernel/threads-max").read_number());
};

}  // namespace

void watch_growth(const Growth& growth) {
  Gauge gauge(growth);
  KernelFile statm("/proc/" + std::to_string(growth.pid) + "/statm");
  become_punctual();
  const std::int64_t first = gauge.read();
  require(kill(growth.pid, SIGUSR1) == 0, "start the growth");

  const Time deadline = now() + growth.patience;
  Onset crossed;
  std::optional<Time> gone;
  std::int64_t lowest = first;
  std::optional<Time> lowest_at;
  for (Metronome metronome; !gone && now() < deadline;) {
    // The process is looked at first, so that one more sample follows its end.
    const bool ended = statm.read_number() == 0;
    const std::int64_t left = gauge.read();
    const Time time = now();
    crossed.sample(time, left < growth.line);
    if (left < lowest) lowest_at = time;
    lowest = std::min(lowest, left);
    if (ended) gone = time;
    // A guard that has taken a second is timed well enough with fewer samples, and left more CPU.
    metronome.wait(crossed.time() && time - *crossed.time() > 1s ? 10ms : 1ms);
  }

  std::cout << std::boolalpha << R"({"crossed":)" << crossed.time().has_value()  //
            << R"(,"gone":)" << gone.has_value()                                 //
            << R"(,"reaction_ms":)" << interval(crossed.time(), gone)            //
            << R"(,"growth_ms":)" << interval(crossed.time(), lowest_at)         //
            << R"(,"uncertainty_ms":)" << milliseconds(crossed.uncertainty())    //
            << R"(,"first_margin":)" << first - growth.line                      //
            << R"(,"lowest_margin":)" << lowest - growth.line << "}\n";
}

}  // namespace witness
