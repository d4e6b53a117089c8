#pragma once

#include <condition_variable>
#include <map>
#include <thread>

#include "agent/daemon/guard/guard.h"

namespace plimsoll::daemon {

// Runs the guard, and is how every other thread talks to it.
class GuardThread {
 public:
  // `handle` gets each report, on one thread, and must not wait for I/O.
  void start(const Settings& settings, const Mode& mode, const Warden& warden, ebpf::Probes* probes,
             std::function<void(const Report&)> handle);
  // Delivers the last reports before it returns.
  void stop();

  void send(Command command);
  // A fresh snapshot of memory or PIDs, taken by the guard as it would for a decision.
  Result<Observation> observe(ResourceKind kind, bool with_pods);

  const GuardLink& link() const { return link_; }
  // Why the guard lacks real-time priority or locked memory, if it does.
  Status health() const { return health_.get(); }

 private:
  Duration deliver_reports();

  GuardLink link_;
  std::function<void(const Report&)> handle_;
  Shared<Status> health_;

  std::mutex send_mutex_;
  // Tables that the guard may still use. Kept here, so that the guard is never the one to free them.
  std::vector<std::shared_ptr<const void>> lent_;

  std::mutex observe_mutex_;
  std::condition_variable observed_;
  std::uint64_t tickets_ = 0;
  std::map<std::uint64_t, std::optional<Observation>> awaited_;

  Worker postman_;
  std::jthread thread_;
};

}  // namespace plimsoll::daemon
