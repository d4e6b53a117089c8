#pragma once

// What a drain will do to each pod. An outcome other than kUnknown holds whichever order the scheduler takes
// pods in, and however it scores nodes, if nothing else changes and a pod that gets a node becomes ready.

#include "agent/drain/rules.h"

namespace plimsoll::drain {

enum class Outcome { kStays, kRemoved, kRescheduled, kReturns, kPending, kLost, kBlocked, kUnknown };

std::string_view name_of(Outcome outcome);

struct Fate {
  Ruling ruling;
  Outcome outcome = Outcome::kUnknown;
  // All that apply, the ruling's among them.
  std::vector<Reason> reasons;
};

// The work grows with the square of the pods to be placed, so there is a limit on those that are evicted and
// another on those that wait for a node already.
inline constexpr std::size_t kMostToPlace = 1000;

// In the order of eviction, and as if no flag were missing. The drained nodes must have their cordons.
Result<std::vector<Fate>> forecast(const Cluster& cluster, const Rules& rules, WallTime now);

}  // namespace plimsoll::drain
