#pragma once

// Kubelet's conversions between millicores and the kernel's units.

#include <algorithm>
#include <cstdint>

#include "agent/model/units.h"

namespace plimsoll::resize {

inline constexpr std::int64_t kFewestShares = 2;
inline constexpr std::int64_t kMostShares = 262'144;

constexpr std::int64_t shares_for(Millicores request) {
  return std::clamp(request.count * 1024 / 1000, kFewestShares, kMostShares);
}

constexpr Millicores request_for(std::int64_t shares) { return {(shares * 1000 + 1023) / 1024}; }

// As kubelet weighs pod cgroups. Runtimes have their own formulas for containers.
constexpr std::int64_t pod_weight_for(Millicores request) {
  return 1 + (shares_for(request) - kFewestShares) * 9999 / (kMostShares - kFewestShares);
}

constexpr std::int64_t quota_for(Millicores limit, std::int64_t period_microseconds) {
  // A million cores, which keeps the product in range.
  constexpr std::int64_t kMostMillicores = 1'000'000'000;
  return std::max<std::int64_t>(std::min(limit.count, kMostMillicores) * period_microseconds / 1000, 1000);
}

constexpr Millicores limit_for(std::int64_t quota_microseconds, std::int64_t period_microseconds) {
  return {quota_microseconds * 1000 / period_microseconds};
}

}  // namespace plimsoll::resize
