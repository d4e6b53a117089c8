#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "agent/model/units.h"

namespace plimsoll::aggregator::vpa {

// A rate, of which ten seconds' worth may be saved up.
class RateLimit {
 public:
  explicit RateLimit(int per_minute) : per_second_(per_minute / 60.0) {}

  bool take(WallTime now) {
    const double earned = std::max(seconds_in(now - std::exchange(counted_, now)), 0.0) * per_second_;
    saved_ = std::min(saved_ + earned, std::max(10 * per_second_, 1.0));
    if (saved_ < 1) return false;
    --saved_;
    return true;
  }

 private:
  double per_second_;
  double saved_ = 0;
  WallTime counted_;
};

// What all rollouts share.
struct Budget {
  RateLimit resizes;
  RateLimit recreations;
  std::uint64_t last_revision = 0;
};

}  // namespace plimsoll::aggregator::vpa
