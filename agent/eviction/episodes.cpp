#include "agent/eviction/episodes.h"

#include <algorithm>

#include "agent/eviction/victims.h"

namespace plimsoll::eviction {
namespace {

// The runtime deletes a removed container's layer in the background.
constexpr Duration kCollection = 10s;
// Unmounting a layer first writes out all that is dirty on its disk.
constexpr Duration kSlowestTeardown = 90s;
// Logs and open files are followed only once a disk is filling, so their trends need this long to catch up.
constexpr Duration kAttribution = 5s;

}  // namespace

// What a victim leaves takes this long to go, and meanwhile shows under no pod.
bool Episodes::Disk::is_clearing(Time now) const { return victim_at && now - *victim_at < kReliefDeadline; }

bool Episodes::note_shortage(Device device, Time now) {
  Disk& disk = disks_[device];
  // Under kubelet's line shortages come and go, and nothing is measured between them.
  const bool is_new = !disk.opened_at || now - disk.short_at > kAttribution;
  if (!disk.opened_at) disk.opened_at = now;
  if (is_new) disk.short_since = now;
  disk.short_at = now;
  return is_new;
}

void Episodes::note_victim(Device device, Time evicted_at, Time now) {
  Disk& disk = disks_[device];
  if (!disk.opened_at || evicted_at < *disk.opened_at) return;
  // The wait for its files starts over for as long as the victim is still there.
  disk.victim_at = std::max(disk.victim_at.value_or(Time{}), std::min(now, evicted_at + kSlowestTeardown));
}

void Episodes::end_all_but(const std::set<Device>& under_a_line, Time now) {
  for (auto& [device, disk] : disks_) {
    // A prompt kill leaves the level right at the line. Wobbling over it must not make us forget the victim.
    if (!under_a_line.contains(device) && disk.victim_at < now) disk.opened_at.reset();
  }
}

bool Episodes::awaits_teardown(Device device, Time now) const {
  const auto found = disks_.find(device);
  if (found == disks_.end()) return false;
  const Disk& disk = found->second;
  return disk.opened_at && disk.victim_at >= disk.opened_at && disk.is_clearing(now);
}

Readiness Episodes::readiness(Device device, const Groundwork& groundwork, Time now) const {
  const auto found = disks_.find(device);
  if (found == disks_.end() || !found->second.opened_at || awaits_teardown(device, now))
    return Readiness::kReliefUnderWay;
  const Time began = found->second.short_since;
  if (groundwork.may_remove && (groundwork.has_leftovers || now - groundwork.stock_taken_at > kStockHolds))
    return Readiness::kReliefUnderWay;
  if (groundwork.removed_at >= began && now - groundwork.removed_at < kCollection)
    return Readiness::kReliefUnderWay;
  // Even in a new episode, or on another disk, an earlier victim's files may be on their way out.
  if (std::ranges::any_of(disks_, [now](const auto& entry) { return entry.second.is_clearing(now); }))
    return Readiness::kUnmeasured;
  if (groundwork.untraced_growth && now - began < kAttribution) return Readiness::kUnmeasured;
  // A pod that takes longer than this to measure is not known to help.
  const bool measured = groundwork.walked_since >= began || now - began >= kReliefDeadline;
  return measured ? Readiness::kReady : Readiness::kUnmeasured;
}

}  // namespace plimsoll::eviction
