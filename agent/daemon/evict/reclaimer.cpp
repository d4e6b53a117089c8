#include "agent/daemon/evict/reclaimer.h"

#include <algorithm>

#include "agent/model/quantity.h"
#include "cgroups/limits.h"

namespace plimsoll::daemon {
namespace {

// Less than this in one pod is its programs' own pages, which would be read straight back.
constexpr Bytes kCacheWorthDropping = 16_MiB;

Bytes active_cache(const cgroups::MemoryMeter& meter) {
  return {meter.usage().value_or(cgroups::MemoryUsage{}).active_file};
}

// The kernel takes inactive pages first, so it is asked in steps until the active list has shrunk.
Bytes shrink_active_cache(const cgroups::Path& cgroup, Bytes wanted) {
  constexpr int kMostSteps = 16;
  const cgroups::MemoryMeter meter(cgroup);
  const Bytes before = active_cache(meter);
  const Bytes goal = std::max(before - wanted, kCacheWorthDropping / 2);
  Bytes now = before;
  for (int step = 0; step < kMostSteps && now > goal; ++step) {
    if (!cgroups::reclaim(cgroup, std::max(now - goal, kCacheWorthDropping / 2).count).ok()) break;
    now = active_cache(meter);
  }
  return (before - now).at_least_zero();
}

}  // namespace

void Reclaimer::start() {
  cache_worker_.start("reclaimer", [this] { return drop_requested_cache(); });
  reaper_.start("reaper", [this] {
    for (const cgroups::Path& cgroup :
         killed_.write([](auto& killed) { return std::exchange(killed, {}); })) {
      cgroups::Process::release_memory_of_killed(cgroup);
    }
    return Worker::kUntilPoked;
  });
}

void Reclaimer::stop() {
  cache_worker_.stop();
  reaper_.stop();
}

void Reclaimer::drop_cache(Bytes amount) {
  requested_.set(amount);
  cache_worker_.poke();
}

void Reclaimer::reap(const cgroups::Path& cgroup) {
  killed_.write([&cgroup](auto& killed) {
    if (!std::ranges::contains(killed, cgroup)) killed.push_back(cgroup);
  });
  reaper_.poke();
}

Duration Reclaimer::drop_requested_cache() {
  const Bytes wanted = requested_.get();
  if (wanted.count == 0) return Worker::kUntilPoked;
  const TablePointer table = directory_.table();
  std::vector<std::pair<Bytes, const PodEntry*>> holders;
  for (const PodEntry& entry : table->pods)
    holders.emplace_back(active_cache(cgroups::MemoryMeter(entry.cgroup)), &entry);
  std::ranges::sort(holders, std::greater());
  Bytes dropped;
  for (const auto& [cache, entry] : holders) {
    if (dropped >= wanted || cache < kCacheWorthDropping) break;
    dropped += shrink_active_cache(entry->cgroup, wanted - dropped);
  }
  unrecorded_ += dropped;
  if (dropped.count > 0 && (!recorded_at_ || Clock::now() - *recorded_at_ >= 1min)) {
    recorded_at_ = Clock::now();
    recorder_.record(
        kind::kReclaim, nullptr,
        fmt::format("Dropped {} of cache that kubelet counts as used, most of it from {}, so that kubelet "
                    "does not evict for it.",
                    approximately(std::exchange(unrecorded_, {})), holders.front().second->pod.full_name()));
  }
  // Where the cache is not the pods', asking again at once would only cost CPU.
  if (dropped.count == 0) std::this_thread::sleep_for(1s);
  // What was asked meanwhile was measured before this, and the guard asks again if it must.
  requested_.set({});
  return Worker::kUntilPoked;
}

}  // namespace plimsoll::daemon
