#pragma once

#include <span>

#include "agent/aggregator/cluster/state.h"
#include "agent/resize/recommendation.h"

namespace plimsoll::aggregator::vpa {

// The nearest targets with which the API server will still admit the pod, given that limits keep their ratio
// to requests. A resource for which none is found is left out.
resize::Recommendation fit(resize::Recommendation wanted, const Pod& pod,
                           std::span<const cluster::Bounds> all);

}  // namespace plimsoll::aggregator::vpa
