#include "agent/resize/rescue.h"

#include <algorithm>
#include <cmath>

namespace plimsoll::resize {

Bytes brake_for(Bytes limit) {
  // The kernel's penalty grows with the square of the overage, so one thread crosses a gap in about
  // 85 s x limit in MiB x gap^3, and in measurements up to twice that. The gap is sized so that even an
  // unattended brake only delays an OOM kill by seconds.
  constexpr double kSecondsPerMebibyte = 85;
  constexpr double kSecondsToCross = 2;
  constexpr double kWidestGap = 0.1;
  const double gap = std::cbrt(kSecondsToCross / (kSecondsPerMebibyte * (limit / 1_MiB)));
  // A multiple of every page size, so that the kernel reads back what was written.
  return (limit - limit * std::min(gap, kWidestGap)).rounded_down(64_KiB);
}

Bytes demand_level(Bytes limit) {
  const Bytes brake = brake_for(limit);
  return brake - (limit - brake) / 4;
}

Bytes still_promised(Bytes limit, Bytes resting_limit, Bytes unreclaimable) {
  return (limit - std::max(resting_limit, unreclaimable)).at_least_zero();
}

std::optional<Bytes> lifted_limit(Bytes limit, Bytes ceiling, Bytes spare) {
  if (ceiling <= limit) return std::nullopt;
  // What is lifted stays promised, so one small container with a huge ceiling must not take it all.
  spare = std::min(spare, std::max(limit * 3, spare / 2));
  if (ceiling - limit <= spare) return ceiling;
  const Bytes partial = (limit + spare).rounded_down(1_MiB);
  return partial >= limit + limit / 10 && partial > limit ? std::optional(partial) : std::nullopt;
}

}  // namespace plimsoll::resize
