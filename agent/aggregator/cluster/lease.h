#pragma once

#include <atomic>
#include <functional>
#include <string>

#include "agent/kube/http.h"
#include "agent/threads/worker.h"

namespace plimsoll::aggregator::cluster {

// Leadership through a coordination.k8s.io Lease. No two machines' clocks are compared.
class Lease {
 public:
  static constexpr const char* kName = "plimsoll-aggregator";
  static constexpr Duration kTerm = 15s;

  Lease(kube::Http& api, const std::string& namespace_name, std::string identity);
  ~Lease() { stop(); }

  // `changed` is called when leadership has been won or lost.
  void start(std::function<void()> changed);
  // Hands it on at once.
  void stop();

  // It turns false well before anybody else may take over, even if the API server hangs.
  bool held() const { return Clock::now() < held_until_.load(); }

 private:
  Duration step();
  Status try_to_hold();

  kube::Http& api_;
  const std::string collection_;
  const std::string path_;
  const std::string identity_;
  std::function<void()> changed_;
  std::atomic<Time> held_until_{};
  bool announced_ = false;
  Status trouble_;
  // The Lease's last known version, and when we first saw it.
  std::string version_;
  Time version_seen_;
  Worker worker_;
};

}  // namespace plimsoll::aggregator::cluster
