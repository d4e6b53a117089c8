#pragma once

#include <atomic>
#include <cstdint>

namespace load {

enum class Phase : std::int64_t { kPreparing, kReady, kWorking, kDone };

// Counters in a shared page. The harness reads them through /proc/PID/fd/100, which works even
// while this process is stalled. lab/load.py mirrors the layout. Times are CLOCK_BOOTTIME.
struct Progress {
  std::atomic<Phase> phase;
  std::atomic<std::int64_t> steps;
  std::atomic<std::int64_t> started_ns;
  std::atomic<std::int64_t> last_step_ns;
  std::atomic<std::int64_t> longest_pause_ns;
  std::atomic<std::int64_t> failures;

  // The first call creates the page.
  static Progress& publish();

  // Counts one step of work that began at `began_ns`.
  void step(std::int64_t began_ns);
};

std::int64_t now_ns();

// Counts a failure, such as a full disk or a refused fork, unless `succeeded`, which it returns.
bool attempt(bool succeeded);

[[noreturn]] void throw_errno(const char* what);

void require(bool succeeded, const char* what);

}  // namespace load
