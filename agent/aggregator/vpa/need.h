#pragma once

// Whether one running pod is far enough from its size to be changed.

#include "agent/aggregator/vpa/sizer.h"

namespace plimsoll::aggregator::vpa {

// A smaller change than this share is made only for a request that is out of bounds.
inline constexpr double kWorthwhile = 0.1;

// The share of CPU periods in which a starved pod is throttled.
inline constexpr double kStarved = 0.5;

struct Replica {
  std::string name;
  const cluster::PodState* state = nullptr;
  bool node_draining = false;
  bool daemon_connected = false;
  // As its daemon has reported them: the last OOM kill or rescue, and the share of CPU periods throttled.
  WallTime last_shortage;
  double throttled = 0;

  const Pod& pod() const { return state->blueprint->pod; }
  // Ready and not starved, with no recent crash or rescue.
  bool is_well(WallTime now) const;
};

struct Need {
  const Replica* replica = nullptr;
  // Each is empty if the change is not worth making in that way.
  Sizes in_place;
  Sizes anew;
  bool ends_boost = false;
  // Its boost will end with no news from the pod.
  bool boost_runs_out = false;
  // The pod is unwell and is to get more, so it waits for no other.
  bool cure = false;
  bool raises = false;
  double largest_change = 0;

  bool empty() const { return in_place.empty() && anew.empty(); }
};

Need need_of(const Replica& replica, const kube::Vpa& vpa, const Sizer& sizer, WallTime now);

}  // namespace plimsoll::aggregator::vpa
