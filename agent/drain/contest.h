#pragma once

// Whether other new pods could take every place that a pod has, in some order and by some scoring.

#include <span>

#include "agent/drain/scene.h"

namespace plimsoll::drain {

// How a node suits a pod, if no other new pod comes first.
enum class Fit : std::uint8_t { kNever, kPerhaps, kOnceOthersLeave, kAtOnce };

// By node.
using Fits = std::vector<Fit>;

// A domain is closed to the pod once the rivals that land in it weigh more than its slack.
struct Threat {
  const Topology* topology = nullptr;
  // By domain. It is not negative where the pod has a place.
  std::vector<std::int64_t> slack;
  // By rival.
  std::vector<std::int64_t> weights;
};

// True only with a proof that one of the nodes in `places` stays open, wherever the rivals go.
bool keeps_a_place(std::vector<std::size_t> places, std::span<const Threat> threats,
                   std::span<const Fits> rivals);

}  // namespace plimsoll::drain
