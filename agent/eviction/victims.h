#pragma once

// Picks the fewest, least important pods that cure a shortage.

#include <optional>
#include <vector>

#include "agent/eviction/lines.h"
#include "agent/eviction/ranking.h"
#include "agent/model/snapshot.h"

namespace plimsoll::eviction {

// After this, what a victim still holds no longer counts as on its way. Kubelet waits as long for a clean-up.
inline constexpr Duration kReliefDeadline = 30s;

struct Decision {
  enum class Verdict {
    kCured,
    // Earlier evictions will free enough.
    kReliefOnItsWay,
    kNoCure,
    // Nothing cures it, and memory or PIDs are at the floor: one pod goes, to buy time.
    kLastResort,
    // The runaway goes, though what it frees may not be enough.
    kStopsGrowth,
    // For a disk to be measured, or cleared.
    kWaiting,
  };
  Shortage shortage;
  Verdict verdict = Verdict::kNoCure;
  std::vector<Candidate> victims;
  // Pods ahead of the last victim in the order that the cure did not need.
  std::size_t spared = 0;
};

Decision decide(const Snapshot& snapshot, const Shortage& shortage, Ranking ranking);

}  // namespace plimsoll::eviction
