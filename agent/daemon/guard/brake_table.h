#pragma once

// The containers that have opted in to rescue, as the guard is given them.

#include <atomic>
#include <memory>
#include <vector>

#include "agent/daemon/discovery/pod_table.h"
#include "cgroups/limits.h"

namespace plimsoll::daemon {

// Lives as long as the container's cgroup, across tables.
struct BrakeHandle {
  explicit BrakeHandle(const cgroups::Path& cgroup)
      : meter(cgroup),
        events(cgroups::File::for_reading(cgroup / "memory.events")),
        high(cgroups::File::for_both(cgroup / "memory.high")),
        limit(cgroups::File::for_both(cgroup / "memory.max")),
        inner_limit(cgroups::open_inner_memory_limit(cgroup)),
        pod_limit(cgroups::File::for_both(cgroup.parent_path() / "memory.max")) {}

  // Set by whoever puts the brake on, and cleared by whoever takes it off.
  std::atomic<bool> armed = false;
  std::atomic<bool> refusal_recorded = false;

  // The guard's alone.
  const cgroups::MemoryMeter meter;
  const cgroups::File events;
  const cgroups::File high;
  const cgroups::File limit;
  const cgroups::File inner_limit;
  const cgroups::File pod_limit;
  bool watched = false;
  std::int64_t times_braked = 0;
  // Set while the brake holds real demand, for a lift that has to wait.
  std::optional<Time> holding_since;
  // The limit that the pipeline has been asked for, which is spoken for meanwhile.
  Bytes asked_limit;
};

struct Brake {
  std::string pod_uid;
  std::string container;
  std::shared_ptr<BrakeHandle> handle;
  std::shared_ptr<PodHandle> pod_handle;
  // As in the pod's spec.
  Bytes limit;
  Bytes resting_limit;
  // As admitted; zero if there is to be no lift.
  Bytes ceiling;
  bool record_first = false;
  bool request_follows = false;

  bool operator==(const Brake&) const = default;
};

using BrakeTable = std::vector<Brake>;
using BrakesPointer = std::shared_ptr<const BrakeTable>;

}  // namespace plimsoll::daemon
