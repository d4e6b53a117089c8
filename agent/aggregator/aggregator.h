#pragma once

#include <memory>

#include "agent/aggregator/access/gate.h"
#include "agent/aggregator/access/secrets.h"
#include "agent/aggregator/fleet/fleet.h"
#include "agent/aggregator/vpa/overview.h"
#include "agent/threads/worker.h"

namespace plimsoll::aggregator {

namespace adapters {
class MetricsServer;
}
namespace cluster {
class Mirror;
}
namespace vpa {
class Operator;
}

// Every part of the aggregator but its listeners, wired together. It runs from construction to destruction.
struct Aggregator {
  Aggregator(const Settings& given, std::optional<kube::Credentials> credentials, Secrets prepared,
             History& opened);
  ~Aggregator();

  const Settings& settings;
  const Secrets secrets;
  History& history;
  // Null with no cluster.
  const std::unique_ptr<kube::Http> api;
  Gate gate{settings, secrets.operator_token, api.get()};
  Fleet fleet{history, settings.dry_run, live_window()};

  // Null with no cluster.
  const vpa::Overview* vpas() const;
  const cluster::Mirror* mirror() const;
  // Null if it is switched off.
  const adapters::MetricsServer* metrics_api() const { return metrics_api_.get(); }

 private:
  Duration live_window() const;
  Duration publish();

  std::unique_ptr<vpa::Operator> operator_;
  std::unique_ptr<adapters::MetricsServer> metrics_api_;
  Status published_;
  Worker publisher_;
};

}  // namespace plimsoll::aggregator
