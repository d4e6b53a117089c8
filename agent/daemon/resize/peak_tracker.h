#pragma once

#include <deque>
#include <map>
#include <mutex>

#include "agent/daemon/discovery/directory.h"

namespace plimsoll::daemon {

// A cgroup's highest unreclaimable memory between one sample and the next.
class PeakGauge {
 public:
  explicit PeakGauge(const cgroups::Path& cgroup);

  std::optional<Bytes> sample(bool may_skip);
  // At the latest sample.
  Bytes working_set() const { return {last_ ? last_->working_set() : 0}; }

 private:
  cgroups::MemoryMeter meter_;
  cgroups::File kernel_peak_;
  Bytes peak_seen_;
  std::optional<cgroups::MemoryUsage> last_;
};

// Each running container's recent peak of unreclaimable memory, between samples too.
class PeakTracker {
 public:
  static constexpr Duration kRecent = 10min;

  explicit PeakTracker(const Directory& directory) : directory_(directory) {}

  void start();
  void stop() { worker_.stop(); }

  // Both take a sample now.
  std::optional<Bytes> peak(const RunningContainer& container);
  resize::Peaks peaks(const PodEntry& entry);

 private:
  struct Track {
    explicit Track(const cgroups::Path& cgroup) : gauge(cgroup) {}
    std::optional<Bytes> sample(Time now, bool may_skip);

    PeakGauge gauge;
    // Falling, and newest last, so that the first is the peak.
    std::deque<std::pair<Time, Bytes>> highs;
  };

  Track& track(const RunningContainer& container);

  const Directory& directory_;
  std::mutex mutex_;
  // By container id.
  std::map<std::string, Track> tracks_;
  Worker worker_;
};

}  // namespace plimsoll::daemon
