#pragma once

#include "agent/model/units.h"

namespace plimsoll::aggregator::vpa {

// The operator's choices, as the settings describe them.
struct Options {
  bool adopt_all = false;
  int min_replicas = 0;
  Duration settle{};
  double probation_days = 0;
  int resizes_per_minute = 0;
  int recreations_per_minute = 0;
};

}  // namespace plimsoll::aggregator::vpa
