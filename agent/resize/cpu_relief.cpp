#include "agent/resize/cpu_relief.h"

#include <algorithm>

namespace plimsoll::resize {
namespace {

// With the first interval that makes about seven periods: more than a blip, less than a probe's timeout.
constexpr Duration kSustained = 400ms;

// A raise leaves this much idle, and returns only under the lower figure, so that it does not flap.
constexpr Millicores kIdleKept = 200_mCPU;
constexpr Millicores kNoIdle = 50_mCPU;

bool held_for(bool condition, Duration duration, Time now, std::optional<Time>& since) {
  if (!condition) {
    since.reset();
    return false;
  }
  if (!since) since = now;
  return now - *since >= duration;
}

}  // namespace

std::optional<Millicores> relieved_limit(const CpuReading& reading, Duration hold, Time now,
                                         CpuReliefState& state) {
  const bool raised = reading.limit > reading.resting_limit;
  const bool unneeded = reading.used < reading.resting_limit * 0.8 || reading.node_idle < kNoIdle ||
                        reading.limit > reading.ceiling;
  if (held_for(raised && unneeded, hold, now, state.unneeded_since)) {
    state = {};
    return reading.resting_limit;
  }
  if (!held_for(reading.throttled_share >= 0.5, kSustained, now, state.throttled_since)) return std::nullopt;
  const Millicores affordable = (reading.limit + reading.node_idle - kIdleKept).rounded_down(10_mCPU);
  const Millicores limit = std::min(reading.ceiling, affordable);
  const bool worthwhile = limit > reading.limit && (limit == reading.ceiling || limit >= reading.limit * 1.2);
  if (!worthwhile) return std::nullopt;
  state = {};
  return limit;
}

}  // namespace plimsoll::resize
