#pragma once

// Raises a throttled container's CPU limit while the node has CPU to spare, and returns it afterwards.

#include <optional>

#include "agent/model/units.h"

namespace plimsoll::resize {

// One container over the latest sampling interval.
struct CpuReading {
  Millicores limit;
  Millicores resting_limit;
  Millicores ceiling;
  Millicores used;
  // Of its scheduler periods.
  double throttled_share = 0;
  Millicores node_idle;
};

struct CpuReliefState {
  std::optional<Time> throttled_since;
  std::optional<Time> unneeded_since;
};

// The new limit, if it should change now. `hold` is how long a raised limit stays once it is not needed.
std::optional<Millicores> relieved_limit(const CpuReading& reading, Duration hold, Time now,
                                         CpuReliefState& state);

}  // namespace plimsoll::resize
