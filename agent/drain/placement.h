#pragma once

// The default scheduler's filters, for pods whose order and scores are not known.

#include "agent/drain/contest.h"

namespace plimsoll::drain {

struct Prospect {
  // Whether it gets a node without preempting.
  Answer placed = Answer::kMaybe;
  // It is placed at its first try, and so never thinks of preempting.
  bool at_once = false;
  Fits fits;
  // What rules nodes out, and what leaves others in doubt.
  std::vector<Reason> obstacles;
  std::vector<Reason> doubts;
};

// One for each of `newcomers`, which are places in Cluster::pods: of a pod that has no node, or of one whose
// successor will need one. Any of them may fail to turn up.
std::vector<Prospect> find_prospects(const Scene& scene, std::span<const std::size_t> newcomers);

}  // namespace plimsoll::drain
