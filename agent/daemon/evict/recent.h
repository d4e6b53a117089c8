#pragma once

// The times that count towards an eviction cap are stored by the wall clock, which outlasts a reboot.

#include <algorithm>
#include <vector>

#include "agent/model/units.h"

namespace plimsoll::daemon {

inline void add_recent(std::vector<WallTime>& recent, WallTime time, Duration period) {
  std::erase_if(recent, [&](WallTime old) { return std::chrono::abs(time - old) > period; });
  recent.push_back(time);
}

// If the clock has been set back since, it counts as just now.
inline Time steady_time_of(WallTime stored) {
  return Clock::now() - std::max<Duration>(WallClock::now() - stored, 0s);
}

}  // namespace plimsoll::daemon
