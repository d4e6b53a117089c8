#pragma once

// Chooses a CPU request for the next five minutes.

#include <cstdint>
#include <span>

#include "agent/model/units.h"

namespace plimsoll::recommend {

// CPU in one byte: steps of a millicore at first and then of about 4%, up to 286 cores. 0 is "unknown".
using CpuLevel = std::uint8_t;

// Rounds up.
CpuLevel cpu_level(double millicores);
Millicores cpu_at(CpuLevel level);

// Two days of five minutes each.
inline constexpr std::size_t kCpuSlots = 576;

// `past` is newest first, and not empty. `held` is the request now, if any. `dear` is the amount that it
// would be plainly wasteful to add.
CpuLevel cheapest_request(std::span<const CpuLevel> past, CpuLevel held, double dear);

}  // namespace plimsoll::recommend
