#pragma once

// Limits on one pod's storage. Beside a kubelet they are kubelet's job, so these come from annotations.

#include <set>

#include "agent/daemon/disk/pod_survey.h"

namespace plimsoll::daemon {

struct StorageLimits {
  std::optional<Bytes> whole_pod;
  // By path in the container.
  std::map<std::string, Bytes> volumes;

  bool empty() const { return !whole_pod && volumes.empty(); }
};

Result<StorageLimits> storage_limits_of(const Pod& pod);

// The message for an eviction, if a limit has been passed. Only `disks` count towards the whole pod's.
std::optional<std::string> excess_over(const StorageLimits& limits, const PodFindings& findings,
                                       const std::set<cgroups::Device>& disks);

}  // namespace plimsoll::daemon
