#include "leak.h"

#include <algorithm>
#include <csignal>
#include <iostream>
#include <limits>

namespace witness {
namespace {

using namespace std::chrono_literals;

constexpr double kMiB = 1 << 20;
constexpr double kNearTheLine = 48 * kMiB;
// What an emptied cgroup may keep in cache and kernel objects.
constexpr std::int64_t kResidue = 4 << 20;

struct Reading {
  double available;
  double line;
};

class MemoryGauge {
 public:
  MemoryGauge(Formula formula, double line) : formula_(formula), line_(line) {}

  Reading read() {
    if (formula_ == Formula::kKubelet) {
      const auto stat = root_stat_.read();
      const auto working_set = field(stat, "anon ") + field(stat, "file ") - field(stat, "inactive_file ");
      return {static_cast<double>(capacity_ - working_set), line_};
    }
    const auto info = meminfo_.read();
    const auto available = static_cast<double>(field(info, "MemAvailable:") << 10);
    if (formula_ == Formula::kMemAvailable) return {available, line_};
    return {available, (available + static_cast<double>(field(info, "AnonPages:") << 10)) * line_ / 100};
  }

 private:
  Formula formula_;
  double line_;
  KernelFile meminfo_{"/proc/meminfo"};
  KernelFile root_stat_{"/sys/fs/cgroup/memory.stat"};
  std::int64_t capacity_ = field(meminfo_.read(), "MemTotal:") << 10;
};

std::optional<Time> wait_emptied(KernelFile& usage, Time deadline) {
  Onset emptied;
  for (Metronome metronome; !emptied.time() && now() < deadline; metronome.wait(2ms)) {
    const bool empty = usage.read_number() < kResidue;
    emptied.sample(now(), empty);
  }
  return emptied.time();
}

}  // namespace

void watch_leak(const Leak& leak) {
  MemoryGauge gauge(leak.formula, leak.line);
  KernelFile statm("/proc/" + std::to_string(leak.pid) + "/statm");
  KernelFile usage(leak.cgroup + "/memory.current");
  KernelFile peak(leak.cgroup + "/memory.peak");
  KernelFile vmstat("/proc/vmstat");
  become_punctual();
  const auto earlier_kills = field(vmstat.read(), "oom_kill ");
  const Reading first = gauge.read();
  require(kill(leak.pid, SIGUSR1) == 0, "start the leak");

  const Time deadline = now() + leak.patience;
  Onset crossed;
  std::optional<Time> gone;
  double lowest_available = first.available;
  double lowest_margin = std::numeric_limits<double>::max();
  double line = first.line;
  Time last_seen_alive = now();
  std::int64_t usage_at_lowest = 0;
  for (Metronome metronome; now() < deadline;) {
    // The process is looked at first, so that one more sample follows its end.
    const bool ended = statm.read_number() == 0;
    const Reading reading = gauge.read();
    const Time time = now();
    const double margin = reading.available - reading.line;
    if (!crossed.time()) line = reading.line;
    crossed.sample(time, margin < 0);
    lowest_available = std::min(lowest_available, reading.available);
    if (margin < lowest_margin) {
      lowest_margin = margin;

      usage_at_lowest = usage.read_number();
    }
    if (ended) {
      gone = time;
      break;
    }
    last_seen_alive = time;
    // A guard that has taken a second is timed well enough with fewer samples, and left more CPU.
    const bool hurried = crossed.time() ? time - *crossed.time() < 1s : margin < kNearTheLine;
    metronome.wait(hurried ? 1ms : 5ms);
  }
  // A guard can strike between two samples. The kernel's own peak then shows whether the leak had used up
  // the margin, and the whole gap since the last sample counts against the guard.
  const auto unseen_growth = static_cast<double>(peak.read_number() - usage_at_lowest);
  const bool inferred = gone && !crossed.time() && usage_at_lowest > 0 && unseen_growth > lowest_margin;
  const auto crossing = inferred ? last_seen_alive : crossed.time();
  const auto back = gone ? wait_emptied(usage, deadline) : std::nullopt;

  std::cout << std::boolalpha << R"({"crossed":)" << crossing.has_value()      //
            << R"(,"inferred_from_peak":)" << inferred                         //
            << R"(,"gone":)" << gone.has_value()                               //
            << R"(,"reaction_ms":)" << interval(crossing, gone)                //
            << R"(,"uncertainty_ms":)" << milliseconds(crossed.uncertainty())  //
            << R"(,"crossed_to_back_ms":)" << interval(crossing, back)         //
            << R"(,"gone_to_back_ms":)" << interval(gone, back)                //
            << R"(,"line_mib":)" << line / kMiB                                //
            << R"(,"first_margin_mib":)" << (first.available - first.line) / kMiB
            << R"(,"lowest_margin_mib":)" << lowest_margin / kMiB        //
            << R"(,"lowest_available_mib":)" << lowest_available / kMiB  //
            << R"(,"kernel_oom_kills":)" << field(vmstat.read(), "oom_kill ") - earlier_kills << "}\n";
}

}  // namespace witness
