#pragma once

#include <memory>
#include <optional>
#include <string>

#include "agent/model/resources.h"
#include "agent/recommend/estimator.h"

namespace plimsoll::v1 {
class JournalEntry;
}

namespace plimsoll::aggregator {

// One container of a workload, over all its replicas, past and present.
struct Key {
  std::string namespace_name;
  // KIND/NAME of the top controller. A bare pod is Pod/NAME.
  std::string workload;
  std::string container;

  auto operator<=>(const Key&) const = default;
};

struct Incidents {
  std::int64_t count = 0;
  // The epoch if there was none.
  WallTime last;
};

struct Profile {
  recommend::Estimator estimator;
  // Those that run now.
  int replicas = 0;
  // Of the replica that reported last.
  Resources resources;
  WallTime first_seen;
  WallTime last_seen;
  // Means for one replica, in which a sample's weight fades over about a day.
  std::optional<double> cpu_cores;
  std::optional<Bytes> memory;
  double throttled = 0;
  Incidents oom_kills;
  Incidents rescues;
};

// One step of a chart. Use is for one replica.
struct Point {
  WallTime time;
  std::optional<double> cpu_mean_cores;
  std::optional<double> cpu_peak_cores;
  std::optional<Bytes> memory_peak;
  // As they were then. Imported history has no resources.
  Resources resources;
  std::optional<Millicores> cpu_target;
  std::optional<Bytes> memory_target;
  std::int64_t shortages = 0;
};

struct NodeState {
  std::string name;
  WallTime last_seen;
  // "active", "paused", "dry-run" or "capped".
  std::string mode;
  int pods = 0;
  Millicores cpu_capacity;
  Millicores cpu_requested;
  Millicores cpu_used;
  Bytes memory_capacity;
  Bytes memory_requested;
  Bytes memory_used;
  std::optional<Bytes> memory_available;
  std::optional<double> memory_stall_percent;
  bool pressure = false;
};

// Since the aggregator started. A time is the epoch if there was no such event.
struct PodHealth {
  WallTime last_oom_kill;
  WallTime last_rescue;
  // Of its most throttled container, in the latest summary.
  double throttled = 0;
};

struct Decision {
  // Rises in order of arrival.
  std::int64_t id = 0;
  // Empty for the aggregator's own.
  std::string node;
  std::shared_ptr<const v1::JournalEntry> entry;
};

// An empty field matches all.
struct DecisionQuery {
  std::string node;
  // NAMESPACE/NAME.
  std::string pod;
  std::string kind;
  // Ids, both exclusive.
  std::optional<std::int64_t> after;
  std::optional<std::int64_t> before;
  bool oldest_first = false;
  bool with_inputs = false;
  int limit = 100;
};

}  // namespace plimsoll::aggregator
