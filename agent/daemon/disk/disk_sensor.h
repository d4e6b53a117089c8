#pragma once

#include <set>

#include "agent/daemon/disk/surveyor.h"
#include "ebpf/probes.h"

namespace plimsoll::daemon {

constexpr Quantity part_of(const cgroups::Footprint& footprint, ResourceKind kind) {
  return {kind == ResourceKind::kDisk ? footprint.bytes : footprint.inodes};
}

// Turns the filesystems' counts, the probes' and the surveyor's findings into snapshots. It opens no
// directory, so it is quick whatever the pods hold.
class DiskSensor {
 public:
  // A walk older than this says nothing.
  static constexpr Duration kWalkHolds = 20s;

  struct Gauge {
    Reading reading;
    cgroups::Device device = 0;
    eviction::Growth growth;
    eviction::Minute minute;
  };

  // `probes` may be null.
  explicit DiskSensor(ebpf::Probes* probes) : probes_(probes) {}

  void read(const PodTable& table, Time now);
  // Of the filesystems that could be read.
  const std::map<Signal, Gauge>& gauges() const { return gauges_; }

  // Some filesystems, such as btrfs, show a device that the probes never meet.
  bool is_probed(cgroups::Device device) const;
  // Pods that have just written to a watched filesystem.
  std::set<std::uint64_t> suspects() const;

  // As of the last `read`.
  Snapshot snapshot(const PodTable& table, const Gauge& gauge, const Findings* findings) const;

 private:
  struct Counter {
    ebpf::DiskActivity latest;
    Time written_at;
    cgroups::Footprint growth_per_second;
    eviction::Trend bytes{ResourceKind::kDisk};
    eviction::Trend inodes{ResourceKind::kInodes};
  };

  void read_counters(Time now);
  Quantity growth_of(const PodEntry& entry, const Gauge& gauge, const PodFindings& found, bool probed) const;

  ebpf::Probes* const probes_;
  std::map<Signal, Gauge> gauges_;
  // By device, then by the pod's cgroup id.
  std::map<std::pair<cgroups::Device, std::uint64_t>, Counter> counters_;
  Time read_at_;
};

}  // namespace plimsoll::daemon
