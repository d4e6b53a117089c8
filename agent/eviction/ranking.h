#pragma once

// The order in which pods would be evicted for memory.

#include <vector>

#include "agent/model/snapshot.h"

namespace plimsoll::eviction {

enum class Ranking { kQos, kKubelet };

enum class Group { kBestEffort, kOverRequest, kWithinRequest, kGuaranteed };

struct Candidate {
  // Into the snapshot's pods.
  std::size_t index = 0;
  Group group = Group::kBestEffort;
  // Use above the request, by the ranking's measure of use.
  Bytes excess;
  // The source of most of the node's growth.
  bool runaway = false;
};

Group group_of(const PodReading& reading);

// First to go comes first. Protected pods and pods already evicted are left out.
std::vector<Candidate> rank(const Snapshot& snapshot, Ranking ranking);

}  // namespace plimsoll::eviction
