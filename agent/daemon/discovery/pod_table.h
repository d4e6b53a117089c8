#pragma once

// The node's pods, with every file that an emergency needs already open. A table never changes once it is
// published; a change makes a new one.

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "agent/eviction/lines.h"
#include "agent/eviction/trend.h"
#include "agent/model/snapshot.h"
#include "agent/resize/plan.h"
#include "cgroups/counters.h"
#include "cgroups/filesystem.h"
#include "cgroups/hierarchy.h"
#include "cgroups/process.h"

namespace plimsoll::daemon {

// Lives as long as the pod's cgroup, across tables.
struct PodHandle {
  explicit PodHandle(const cgroups::Path& cgroup)
      : meter(cgroup),
        kill(cgroups::File::for_writing(cgroup / "cgroup.kill")),
        events(cgroups::File::for_reading(cgroup / "cgroup.events")),
        tasks(cgroups::File::for_reading(cgroup / "pids.current")) {}

  std::optional<Time> evicted_at() const {
    const Time time = eviction_time;
    return time == Time{} ? std::nullopt : std::optional(time);
  }

  // The guard's alone.
  const cgroups::MemoryMeter meter;
  const cgroups::File kill;
  const cgroups::File events;
  const cgroups::File tasks;
  eviction::Trend trend{ResourceKind::kMemory};
  eviction::Trend task_trend{ResourceKind::kPids};
  std::optional<cgroups::MemoryUsage> last_usage;
  Time last_read;

  // Only the guard sets it.
  std::atomic<Time> eviction_time;

  // Held for the whole of a resize, so that one pod's resizes are serial.
  std::timed_mutex resizing;
  // Held while an update that could undo a lift is in flight. The guard only ever tries it.
  std::mutex updating;
  // The guard has lifted a limit, or wants to, and the pipeline has yet to take that up.
  std::atomic<bool> rescue_waiting = false;
};

struct RunningContainer {
  std::string name;
  std::string id;
  cgroups::Path cgroup;
  int stop_signal = 0;
  // Null if it could not be identified.
  std::shared_ptr<const cgroups::Process> first_process;
};

// What a container keeps on disk. That outlives it.
struct ContainerFiles {
  std::string name;
  std::string id;
  cgroups::Layer layer;
  cgroups::Path log;
  // Only where the pod limits its volumes: from the path in the container to the path on the host.
  std::map<std::string, std::string> mounts;
  std::vector<std::string> mounted_images;
};

struct PodEntry {
  Pod pod;
  Allowance<Bytes> memory;
  Protection protection = Protection::kNone;
  cgroups::Path cgroup;
  std::uint64_t cgroup_id = 0;
  std::shared_ptr<PodHandle> handle;
  std::string sandbox_id;
  std::vector<RunningContainer> containers;
  // Every container cgroup is accounted for, and each container can be sent its stop signal.
  bool can_stop_gracefully = false;
  // Of the running containers, and the last one before each.
  std::vector<ContainerFiles> files;
  // The runtime does not answer, and a cgroup may be that of a container which `containers` lacks.
  bool containers_unknown = false;

  const RunningContainer* running(std::string_view name) const {
    const auto found = std::ranges::find(containers, name, &RunningContainer::name);
    return found == containers.end() ? nullptr : &*found;
  }
};

// The cgroup above all pods. Its files are the guard's alone.
struct ParentHandle {
  explicit ParentHandle(const cgroups::Path& cgroup)
      : meter(cgroup),
        limit(cgroups::File::for_reading(cgroup / "memory.max")),
        own_events(cgroups::File::for_reading(cgroup / "memory.events.local")),
        all_events(cgroups::File::for_reading(cgroup / "memory.events")),
        tasks(cgroups::File::for_reading(cgroup / "pids.current")),
        task_limit(cgroups::File::for_reading(cgroup / "pids.max")) {}

  const cgroups::MemoryMeter meter;
  const cgroups::File limit;
  const cgroups::File own_events;
  const cgroups::File all_events;
  const cgroups::File tasks;
  const cgroups::File task_limit;
};

struct PodTable {
  std::vector<PodEntry> pods;
  std::optional<cgroups::PodsParent> parent;
  std::shared_ptr<const ParentHandle> parent_handle;
  PerSignal<eviction::LineSettings> lines;
  // For a disk's signals, a directory on it. Empty where it is not known.
  PerSignal<cgroups::Path> directories;
  // Where kubelet keeps a directory for each pod. Empty with a runtime alone.
  cgroups::Path pod_directories;
  bool beside_kubelet = false;
  resize::NodeFacts node;
  // Made after the first answer, or failure, of the runtime and of the API server.
  bool complete = false;

  eviction::Lines lines_for(const Reading& reading) const {
    return eviction::lines_for(lines[reading.signal], reading.capacity);
  }
  const PodEntry* find(std::string_view uid) const {
    const auto found =
        std::ranges::find(pods, uid, [](const PodEntry& entry) -> std::string_view { return entry.pod.uid; });
    return found == pods.end() ? nullptr : &*found;
  }
};

// Replaces the snapshot's pods. `measure(entry, reading)` adds what it can learn of one pod.
template <class Measure>
void measure_pods(const PodTable& table, Snapshot& snapshot, Measure measure) {
  snapshot.pods.clear();
  snapshot.pods.reserve(table.pods.size());
  Quantity pods_growth;
  for (const PodEntry& entry : table.pods) {
    PodReading& reading = snapshot.pods.emplace_back(PodReading{
        .pod = &entry.pod, .protection = entry.protection, .evicted_at = entry.handle->evicted_at()});
    measure(entry, reading);
    if (reading.usage) pods_growth += reading.usage->growth_per_second;
  }
  snapshot.outside_growth_per_second = eviction::growth_outside(
      pods_growth,
      snapshot.signals.empty() ? Quantity{} : snapshot.signals.front().sustained_growth_per_second);
}

using TablePointer = std::shared_ptr<const PodTable>;

// An entry that keeps its whole table alive. Null if the pod has no cgroup.
using EntryPointer = std::shared_ptr<const PodEntry>;

inline EntryPointer share_entry(const TablePointer& table, const PodEntry* entry) {
  return entry == nullptr ? nullptr : EntryPointer(table, entry);
}

}  // namespace plimsoll::daemon
