#pragma once

// Where a brake goes, and what to do when it bites.

#include <optional>

#include "agent/model/units.h"

namespace plimsoll::resize {

// The memory.high for a container with this memory.max.
Bytes brake_for(Bytes limit);

// Unreclaimable memory at or above this is real demand: there is no cache left to give way.
Bytes demand_level(Bytes limit);

// What a rescued container may still take from the node, on top of what it could before.
Bytes still_promised(Bytes limit, Bytes resting_limit, Bytes unreclaimable);

// The limit to lift to: the ceiling, or as far as `spare` goes. Nothing if that is too little to be worth it.
std::optional<Bytes> lifted_limit(Bytes limit, Bytes ceiling, Bytes spare);

}  // namespace plimsoll::resize
