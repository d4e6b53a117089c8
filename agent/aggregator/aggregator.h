#pragma once

#include <memory>

#include "agent/aggregator/access/gate.h"
#include "agent/aggregator/access/secrets.h"
#include "agent/aggregator/fleet/fleet.h"
#include "agent/aggregator/vpa/overview.h"
#include "agent/threads/worker.h"

namespace plimsoll::aggregator {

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
  Fleet fleet{history, settings.dry_run};

  // Null with no cluster.
  const vpa::Overview* vpas() const;

 private:
  Duration publish();

  std::unique_ptr<vpa::Operator> operator_;
  Status published_;
  Worker publisher_;
};

}  // namespace plimsoll::aggregator
