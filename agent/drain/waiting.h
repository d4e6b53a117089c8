#pragma once

// Which of the pods that have no node could get one during a drain.

#include "agent/drain/scene.h"

namespace plimsoll::drain {

struct Waiting {
  std::vector<std::size_t> awake;
  // The scheduler has given up on these, and nothing that may go is in their way.
  std::vector<std::size_t> asleep;
};

// It stops early once more than `most` are awake.
Waiting find_waiting(const Scene& scene, std::size_t most);

}  // namespace plimsoll::drain
