#pragma once

// Admits a resize by the rules that need no server.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "agent/model/pod.h"
#include "agent/model/result.h"

namespace plimsoll::resize {

// By name, for each container that runs: the recent peak of its unreclaimable memory, or nothing if that
// cannot be read.
using Peaks = std::map<std::string, std::optional<Bytes>>;

struct NodeFacts {
  // Allocatable, less the requests of every pod, this one included. Unknown without a cluster.
  std::optional<Millicores> spare_cpu;
  std::optional<Bytes> spare_memory;
  bool static_cpu_manager = false;
  bool static_memory_manager = false;
  bool limited_swap = false;
};

struct Plan {
  // Whole resources, of only the containers that change.
  ResourcesByContainer from;
  ResourcesByContainer to;
  // Kubelet will restart a container, so the whole change is left to it.
  bool restarts = false;

  bool operator==(const Plan&) const = default;
};

// One value that a plan changes.
struct FieldChange {
  std::string container;
  std::string field;
  std::string from;
  std::string to;
};

// `wish` sets only what is to change. A refusal carries its reason.
Result<Plan> plan_resize(const Pod& pod, const ResourcesByContainer& wish, const Peaks& peaks,
                         const NodeFacts& node, bool allow_restart);

// The kernel keeps a memory limit in whole pages, which are at most this large.
constexpr bool is_kernel_rounding_of(Bytes in_kernel, Bytes limit) {
  return in_kernel <= limit && limit - in_kernel < 64_KiB;
}

Bytes lowest_safe_limit(Bytes peak);

// Refuses a memory limit that is too close to the container's peak.
Status check_shrink(const std::string& container, std::optional<Bytes> peak, Bytes limit);

// The next limit on the way down to `target`. Usage is checked again before each step.
Bytes next_step_down(Bytes limit, Bytes target);

// The part of a plan that takes nothing more from a quota: each value at the lower of its two ends.
ResourcesByContainer decreases_of(const Plan& plan);

// A limit cannot be removed again, so such a plan cannot be rolled back.
bool adds_limit(const Plan& plan);

// What is left of an interrupted plan. Where somebody else has changed a resource since, their value stands.
Plan rebased(Plan plan, const Pod& pod);

std::vector<FieldChange> changes_of(const Plan& plan);

// Such as "app limits.memory 128Mi -> 256Mi".
std::string describe(const Plan& plan);

}  // namespace plimsoll::resize
