#pragma once

// Judges evictions by the rules of docs/eviction.md and docs/disks-and-pids.md. It works in plain numbers,
// and calls none of the code that it judges.

#include <optional>
#include <vector>

#include "agent/model/pod.h"
#include "agent/model/signal.h"

namespace plimsoll::simulation {

// Amounts are in the resource's own unit, and zero means off.
struct Rules {
  enum class Line { kHard, kSoft, kKubelets };
  ResourceKind kind = ResourceKind::kMemory;
  Line type = Line::kHard;
  std::int64_t line = 0;
  std::int64_t floor = 0;
  std::int64_t minimum_reclaim = 0;
  Duration soft_grace{};
  bool kubelet_ranking = false;
  int most_evictions = 0;
  Duration period{};
};

struct PodFacts {
  std::string name;
  bool is_protected = false;
  bool measured = true;
  Qos qos = Qos::kBestEffort;
  int priority = 0;
  std::int64_t held = 0;
  std::int64_t request = 0;
  std::optional<std::int64_t> limit;
  // Each second: as the policy was told, and the most that it really was in the last seconds.
  std::int64_t growth = 0;
  std::int64_t highest_true_growth = 0;
  std::optional<Time> evicted_at;
};

struct NodeFacts {
  Time time;
  std::int64_t available = 0;
  std::int64_t active_cache = 0;
  bool thrashing = false;
  // False for a disk that is being measured or cleared.
  bool ready = true;
  std::int64_t growth = 0;
  std::int64_t outside_growth = 0;
  std::vector<PodFacts> pods;
};

class EvictionOracle {
 public:
  explicit EvictionOracle(const Rules& rules) : rules_(rules) {}

  // Call it at each step, with the positions of the pods that the policy chose, if any.
  void judge(const NodeFacts& node, const std::vector<std::size_t>& victims);
  // Call it for each of those that the cap let through.
  void note_eviction(Time time);

 private:
  bool is_short(const NodeFacts& node) const;
  int class_of(const PodFacts& pod) const;
  std::int64_t growth_ahead(const PodFacts& pod) const;
  // What a pod counts for in a cure.
  std::int64_t relief_from(const PodFacts& pod) const;
  std::int64_t most_needed(const NodeFacts& node) const;
  bool may_go_alone(const NodeFacts& node, const PodFacts& victim) const;
  void judge_cure(const NodeFacts& node, const std::vector<std::size_t>& victims) const;
  void judge_inaction(const NodeFacts& node) const;

  const Rules rules_;
  std::int64_t available_ = 0;
  // Since it fell under the line, without getting back above that and the minimum reclaim.
  std::optional<Time> low_since_;
  std::vector<Time> evictions_;
};

}  // namespace plimsoll::simulation
