#pragma once

// Which evictions the API server will allow, at once or after earlier pods have been replaced.

#include <span>

#include "agent/drain/cluster.h"

namespace plimsoll::drain {

struct Departure {
  const Pod* pod = nullptr;
  // Whether a successor will run, if it is evicted.
  Answer replaced = Answer::kMaybe;
  Answer evicted = Answer::kMaybe;
  // The API server refuses it for good, so the drain does not wait for it.
  bool fails = false;
  // What holds it up, or might.
  std::vector<Reason> holds;
};

// Sets `evicted` and `holds`. `departures` are in the order of eviction. `hopefuls` have not started, but
// may.
void apply_budgets(std::span<const Budget> budgets, std::span<const Pod* const> hopefuls,
                   std::span<Departure> departures);

}  // namespace plimsoll::drain
