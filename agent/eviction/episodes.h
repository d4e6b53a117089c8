#pragma once

// Disks are slow to measure and slow to clear. This says when enough is known to evict for one.

#include <cstdint>
#include <map>
#include <optional>
#include <set>

#include "agent/eviction/lines.h"

namespace plimsoll::eviction {

// A listing of dead containers and unused images that is older than this says nothing.
inline constexpr Duration kStockHolds = 10s;

// What has been done about a filesystem, other than evicting.
struct Groundwork {
  // The runtime was last asked what it could remove, and whether there was anything.
  Time stock_taken_at;
  bool has_leftovers = false;
  // False in a pause or a dry run, when nothing will be removed.
  bool may_remove = true;
  Time removed_at;
  // When the oldest of the pods' latest walks began.
  Time walked_since;
  // Some of the growth is not traced to any pod.
  bool untraced_growth = false;
};

// An episode lasts from a shortage on a filesystem until that is above its lines and the victims have gone.
class Episodes {
 public:
  using Device = std::uint64_t;

  // True if this shortage is new, so that what was measured before it no longer holds.
  bool note_shortage(Device device, Time now);
  // Call it for each evicted pod that is still there.
  void note_victim(Device device, Time evicted_at, Time now);
  void end_all_but(const std::set<Device>& under_a_line, Time now);

  Readiness readiness(Device device, const Groundwork& groundwork, Time now) const;

 private:
  struct Disk {
    // Nothing between episodes.
    std::optional<Time> opened_at;
    // When the latest shortage began, and was last seen.
    Time short_since;
    Time short_at;
    // When a victim was last seen, in this episode or an earlier one.
    std::optional<Time> victim_at;

    bool is_clearing(Time now) const;
  };

  bool awaits_teardown(Device device, Time now) const;

  std::map<Device, Disk> disks_;
};

}  // namespace plimsoll::eviction
