#pragma once

// Where kubelet's layout puts pods and containers, under either cgroup driver.

#include <absl/status/status.h>

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "cgroups/file.h"

namespace plimsoll::cgroups {

inline constexpr const char* kMountPoint = "/sys/fs/cgroup";

enum class Driver { kCgroupfs, kSystemd };

// Guaranteed pods sit directly under the pods' parent; the others sit one tier down.
enum class Tier { kTop, kBurstable, kBestEffort };

struct PodsParent {
  Path path;
  Driver driver = Driver::kCgroupfs;
};

struct ContainerCgroup {
  std::string container_id;
  Path path;
};

struct PodCgroup {
  std::string uid;
  Tier tier = Tier::kTop;
  Path path;
  // Paths get reused, ids do not. It is also the id that eBPF sees.
  std::uint64_t id = 0;
  std::vector<ContainerCgroup> containers;
};

// Fails, in one sentence, unless `mount` is cgroup v2 with the memory controller and cgroup.kill.
absl::Status require_unified(const Path& mount);

// `cgroup_root` is kubelet's setting of that name. Nothing is found before the first pod or kubelet exists.
std::optional<PodsParent> find_pods_parent(const Path& mount, const Path& cgroup_root);

std::optional<std::uint64_t> cgroup_id(const Path& cgroup);

std::vector<Path> child_cgroups(const Path& cgroup);

// Lists the pods, and makes a descriptor readable when a pod or container cgroup comes or goes.
class PodScanner {
 public:
  PodScanner();

  int descriptor() const { return changes_.descriptor(); }
  std::vector<PodCgroup> scan(const Path& mount, const std::optional<PodsParent>& parent);

 private:
  struct Watch {
    int descriptor = -1;
    std::uint64_t last_scan = 0;
  };

  std::vector<Path> watch_and_list(const Path& cgroup);
  void scan_tier(const Path& directory, Tier tier, std::vector<PodCgroup>& pods);

  File changes_;
  std::unordered_map<std::uint64_t, Watch> watches_;
  std::uint64_t scans_ = 0;
};

}  // namespace plimsoll::cgroups
