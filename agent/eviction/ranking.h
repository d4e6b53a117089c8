#pragma once

// The order in which pods would be evicted.

#include <vector>

#include "agent/model/snapshot.h"

namespace plimsoll::eviction {

enum class Ranking { kQos, kKubelet };

// QoS says nothing about disk or PIDs, so there every pod is in the first.
enum class Group { kBestEffort, kOverRequest, kWithinRequest, kGuaranteed };

struct Candidate {
  // Into the snapshot's pods.
  std::size_t index = 0;
  Group group = Group::kBestEffort;
  // Use above the request, by the ranking's measure of use.
  Quantity excess;
  // The main source of growth.
  bool runaway = false;
};

Group group_of(const PodReading& reading, ResourceKind kind);

// Growth is projected this far ahead.
inline constexpr Duration kHorizon = 10s;

// First to go comes first. Protected pods and pods already evicted are left out.
std::vector<Candidate> rank(const Snapshot& snapshot, Ranking ranking);

}  // namespace plimsoll::eviction
