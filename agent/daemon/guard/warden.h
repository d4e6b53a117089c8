#pragma once

#include <atomic>

#include "agent/model/result.h"
#include "agent/model/units.h"
#include "cgroups/file.h"

namespace plimsoll::daemon {

// A small child process that releases every brake when the daemon dies, or when its guard stops running.
class Warden {
 public:
  // The guard runs at least once a second.
  static constexpr Duration kHung = 2500ms;

  // Forks, so call it before the first thread starts.
  static Result<Warden> start();

  void beat(Time now) const { heartbeat_->store(now); }
  bool guard_is_running() const { return Clock::now() - heartbeat_->load() < kHung; }
  // Without it, no brake may be set.
  bool is_alive() const;

 private:
  Warden(std::atomic<Time>* heartbeat, cgroups::File lifeline)
      : heartbeat_(heartbeat), lifeline_(std::move(lifeline)) {}
  [[noreturn]] void keep_watch() const;
  bool wait_for_hangup(Duration timeout) const;

  // In memory that both processes share.
  std::atomic<Time>* heartbeat_;
  // One end of a socket pair. It hangs up when the other process has gone.
  cgroups::File lifeline_;
};

}  // namespace plimsoll::daemon
