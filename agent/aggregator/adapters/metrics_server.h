#pragma once

#include "agent/aggregator/access/certificates.h"
#include "agent/aggregator/access/gate.h"
#include "agent/aggregator/adapters/front_proxy.h"
#include "agent/aggregator/adapters/registration.h"
#include "agent/aggregator/cluster/mirror.h"
#include "agent/aggregator/fleet/fleet.h"
#include "agent/serving/web.h"

namespace plimsoll::aggregator::adapters {

// Serves metrics.k8s.io once it knows the cluster, and is registered only meanwhile. Its keys never leave
// memory. It runs from construction to destruction.
class MetricsServer {
 public:
  struct Parts {
    const Settings& settings;
    kube::Http& api;
    Gate& gate;
    const cluster::Mirror& mirror;
    const Fleet& fleet;
  };

  explicit MetricsServer(Parts parts);
  ~MetricsServer();

  // The API server sends its requests here.
  bool in_use() const { return in_use_; }

 private:
  Duration step();
  Status keep_listening();
  Status listen(const FrontProxy& proxy);

  const Parts parts_;
  Registration registration_{parts_.api, parts_.settings.namespace_name};
  Identity authority_;
  FrontProxy proxy_;
  std::unique_ptr<WebServer> web_;
  Status trouble_ = absl::UnknownError("");
  std::atomic<bool> in_use_ = false;
  std::stop_source stopping_;
  Worker worker_;
};

}  // namespace plimsoll::aggregator::adapters
