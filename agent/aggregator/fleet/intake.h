#pragma once

// What is done to a daemon's messages before they are stored.

#include "agent/aggregator/fleet/fleet.h"

namespace plimsoll::v1 {
class Summary;
}

namespace plimsoll::aggregator {

// A node's ration of bytes, which refills at a steady rate.
class Ration {
 public:
  static constexpr Bytes kBurst = 32_MiB;
  static constexpr Bytes kEachSecond = 64_KiB;
  static constexpr Bytes kLeastCost{256};

  // False, and nothing is taken, if too little is left.
  bool take(Bytes size, Time now);

 private:
  Time full_at_;
};

// Names each pod's top workload, drops pods with impossible names, and brings times and amounts into range.
// Refusing the summary would only make its daemon send it again.
void tidy(v1::Summary& summary, const decltype(Fleet::Hooks::workload_of)& workload_of, WallTime now);

}  // namespace plimsoll::aggregator
