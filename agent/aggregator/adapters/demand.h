#pragma once

// A workload's unmet demand, as one number for a horizontal autoscaler.

#include <map>
#include <string>

#include "agent/aggregator/cluster/state.h"
#include "agent/aggregator/fleet/live.h"

namespace plimsoll::aggregator::adapters {

// One trigger of a ScaledObject. Its figures are percentages of a replica's time.
struct Trigger {
  std::string namespace_name;
  std::string scaled_object;
  // cpu-stall, throttling or memory-stall.
  std::string signal;
  // Empty means the worst of each pod.
  std::string container;
  double target = 20;
  // Unset, it is always active: a workload that is scaled to nothing could never stall again.
  std::optional<double> activation;
};

Result<Trigger> parse_trigger(const std::string& namespace_name, const std::string& scaled_object,
                              const std::map<std::string, std::string>& metadata);

struct Demand {
  // The sum over replicas. The autoscaler divides it by the target, and gets the number that it needs.
  double total = 0;
  bool active = false;
};

Result<Demand> measure(const Trigger& trigger, const cluster::State& state, const LiveOf& live_of);

}  // namespace plimsoll::aggregator::adapters
