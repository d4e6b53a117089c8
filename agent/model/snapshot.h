#pragma once

// What the sensors saw at one moment: the whole input of a policy.

#include <optional>
#include <string_view>
#include <vector>

#include "agent/model/pod.h"
#include "agent/model/units.h"

namespace plimsoll {

enum class Signal { kMemory, kAllocatableMemory };

// Kubelet's name for it.
constexpr std::string_view name_of(Signal signal) {
  return signal == Signal::kMemory ? "memory.available" : "allocatableMemory.available";
}

// Memory at one level: the node, or the pods' parent cgroup.
struct MemoryReading {
  Signal signal = Signal::kMemory;
  Bytes capacity;
  // What the kernel can hand out if it drops all cache.
  Bytes available;
  // Kubelet's figure, which counts active cache as used and kernel memory as free.
  Bytes kubelet_available;
  // Reclaim at this level keeps taking cache that is read again at once.
  bool thrashing = false;
  // How fast unreclaimable memory grows: over the last moments, and as the lesser of that and the last
  // seconds.
  Bytes recent_growth_per_second;
  Bytes sustained_growth_per_second;
};

struct PodMemory {
  // What ending the pod would free.
  Bytes unreclaimable;
  // The part of that which may outlive the processes, until the pod's volumes go.
  Bytes shared;

  Bytes working_set;
  Bytes growth_per_second;
};

// Why a pod is not evicted. The journal stores these numbers, so new ones go last.
enum class Protection {
  kNone,
  kStatic,
  kCritical,
  kAgent,
  kConfigured,
  kUnknownPriority,
  kFinished,
  // These two hold only at a soft line.
  kOptedOut,
  kRefused,
};

struct PodReading {
  // Owned by the table that the snapshot was taken from.
  const Pod* pod = nullptr;
  Allowance<Bytes> allowance;
  Protection protection = Protection::kNone;
  std::optional<PodMemory> memory;
  std::optional<Time> evicted_at;
};

struct Snapshot {
  Time time;
  std::vector<MemoryReading> signals;
  std::vector<PodReading> pods;
  // Growth of the node's unreclaimable memory that belongs to no pod.
  Bytes outside_growth_per_second;
};

}  // namespace plimsoll
