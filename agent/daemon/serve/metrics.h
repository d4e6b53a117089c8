#pragma once

#include <memory>

#include "agent/daemon/daemon.h"

namespace plimsoll::daemon {

// Serves /metrics, /healthz and /readyz until it is destroyed.
class MetricsServer {
 public:
  static Result<std::unique_ptr<MetricsServer>> start(Daemon& daemon);
  virtual ~MetricsServer() = default;
};

}  // namespace plimsoll::daemon
