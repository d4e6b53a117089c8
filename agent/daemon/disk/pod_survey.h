#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "agent/daemon/discovery/pod_table.h"

namespace plimsoll::daemon {

// What measuring one pod's allocated blocks has shown, by filesystem.
struct PodFindings {
  struct Rates {
    Quantity open_files;
    Quantity logs;
  };
  std::map<cgroups::Device, Rates> growth_per_second;
  Time sampled_at;

  // Its layers, logs, kubelet's directory for it, and deleted files that it has open.
  cgroups::Footprints held;
  cgroups::Footprints held_growth_per_second;
  // Of the volumes that were asked for, by their path in the container.
  std::map<std::string, Bytes> volumes;
  Time walk_began;
  Time walk_ended;
  // What a long walk has counted so far, and when.
  cgroups::Footprints held_at_least;
  Time counted_at;
  // If not OK, `held` is too low.
  Status problem;
};

// Measures one pod.
class PodSurvey {
 public:
  using FileId = std::pair<cgroups::Device, std::uint64_t>;
  using Files = std::map<FileId, cgroups::FileSize>;

  // What each of `suspects`, or of all pods, has open for writing, by cgroup id. A file that several have is
  // nobody's, because its size cannot tell who made it grow.
  static std::map<std::uint64_t, Files> files_being_written(
      const PodTable& table, const std::optional<std::set<std::uint64_t>>& suspects);

  // Quick: how its logs and the files that it is writing have grown.
  void sample(const PodEntry& entry, Files written, Time now);

  // Slow: all that it holds. `volumes` are paths in its containers, to be measured apart.
  void begin_walk(const PodEntry& entry, const cgroups::Path& pod_directories,
                  const std::vector<std::string>& volumes, Time now);
  bool walking() const { return next_.has_value(); }
  // Does a little more, and is true if that finished the walk.
  bool walk_on(const PodEntry& entry);

  const PodFindings& findings() const { return findings_; }

 private:
  // Only a file that is in two samples running has a growth, so opening a large one is none.
  struct Watched {
    struct Total {
      Quantity grown;
      eviction::Trend trend{ResourceKind::kDisk};
    };
    Files files;
    std::map<cgroups::Device, Total> totals;

    std::map<cgroups::Device, Quantity> growth(Files seen, Time now);
  };
  struct Root {
    cgroups::Path directory;
    std::string volume;
  };
  struct HeldTrends {
    eviction::Trend bytes{ResourceKind::kDisk};
    eviction::Trend inodes{ResourceKind::kInodes};
  };

  static Files open_files(const PodEntry& entry, bool cgroups::FileSize::* wanted);
  static Files logs(const PodEntry& entry);
  void finish_walk(const PodEntry& entry);

  PodFindings findings_;
  Watched open_files_;
  Watched logs_;

  // The walk under way: what it has found, and the roots that are left, the current one last.
  std::optional<PodFindings> next_;
  std::vector<Root> roots_;
  std::optional<cgroups::TreeWalk> tree_;
  std::map<cgroups::Device, HeldTrends> held_trends_;
};

}  // namespace plimsoll::daemon
