#pragma once

#include <functional>
#include <memory>

#include "agent/journal/file.h"
#include "agent/model/pod.h"
#include "agent/settings/settings.h"

namespace plimsoll::v1 {
class Summary;
class TargetOutcomes;
class Targets;
}  // namespace plimsoll::v1

namespace plimsoll::daemon {

struct PodTable;

// The stream to the aggregator, on threads of its own. With no aggregator it has none, and does nothing.
class Uplink {
 public:
  // These run on the uplink's threads. Those for targets may be unset.
  struct Hooks {
    std::function<void(bool paused)> on_orders;
    std::function<void(const v1::Targets&)> on_targets;
    std::function<v1::TargetOutcomes()> outcomes;
    std::function<std::shared_ptr<const PodTable>()> pods;
  };

  Uplink(const Settings& settings, const std::string& node_name, const journal::File& journal);
  ~Uplink();

  bool is_configured() const { return state_ != nullptr; }
  void start(Hooks hooks);
  void stop();

  // Neither waits for the network.
  void submit(v1::Summary summary);
  void note_new_outcomes();

  // As kube::Cluster::evict, but through the aggregator.
  Status evict(const Pod& pod, Duration grace, bool dry_run);

  // A line for `status`, which is a failure unless it is connected.
  Result<std::string> health() const;

 private:
  struct State;
  const std::unique_ptr<State> state_;
};

}  // namespace plimsoll::daemon
