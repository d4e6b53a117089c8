#include "agent/daemon/resize/peak_tracker.h"

#include <algorithm>

namespace plimsoll::daemon {

// memory.peak is writable from Linux 6.12, where a write restarts it for this descriptor alone.
PeakGauge::PeakGauge(const cgroups::Path& cgroup)
    : meter_(cgroup), kernel_peak_(cgroups::File::for_both(cgroup / "memory.peak")) {
  if (!kernel_peak_) kernel_peak_ = cgroups::File::for_reading(cgroup / "memory.peak");
}

std::optional<Bytes> PeakGauge::sample(bool may_skip) {
  const Bytes peak{kernel_peak_.read_number().value_or(0)};
  const bool still = may_skip && last_ && peak <= peak_seen_ && meter_.current() == last_->current;
  const auto usage = still ? last_ : meter_.usage();
  if (!usage) return std::nullopt;
  Bytes high{usage->unreclaimable()};
  if (peak > peak_seen_) {
    // The kernel's peak includes cache, which is known only at the samples on either side.
    high = std::max(high, peak - Bytes{std::max(usage->cache(), last_ ? last_->cache() : 0)});
    peak_seen_ = kernel_peak_.write("0") ? Bytes{usage->current} : peak;
  }
  last_ = usage;
  return high;
}

std::optional<Bytes> PeakTracker::Track::sample(Time now, bool may_skip) {
  const std::optional<Bytes> high = gauge.sample(may_skip);
  if (!high) return std::nullopt;
  while (!highs.empty() && highs.back().second <= *high) highs.pop_back();
  highs.emplace_back(now, *high);
  while (now - highs.front().first > kRecent) highs.pop_front();
  return highs.front().second;
}

PeakTracker::Track& PeakTracker::track(const RunningContainer& container) {
  return tracks_.try_emplace(container.id, container.cgroup).first->second;
}

void PeakTracker::start() {
  worker_.start("peaks", [this] {
    const TablePointer table = directory_.table();
    const std::scoped_lock lock(mutex_);
    std::map<std::string, Track> running;
    for (const PodEntry& entry : table->pods) {
      for (const RunningContainer& container : entry.containers) {
        track(container).sample(Clock::now(), /*may_skip=*/true);
        running.insert(tracks_.extract(container.id));
      }
    }
    tracks_ = std::move(running);
    return 15s;
  });
}

std::optional<Bytes> PeakTracker::peak(const RunningContainer& container) {
  const std::scoped_lock lock(mutex_);
  return track(container).sample(Clock::now(), /*may_skip=*/false);
}

resize::Peaks PeakTracker::peaks(const PodEntry& entry) {
  resize::Peaks peaks;
  for (const RunningContainer& container : entry.containers) peaks[container.name] = peak(container);
  return peaks;
}

}  // namespace plimsoll::daemon
