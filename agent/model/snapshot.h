#pragma once

// What the sensors saw at one moment: the whole input of a policy.

#include <optional>
#include <vector>

#include "agent/model/pod.h"
#include "agent/model/signal.h"
#include "agent/model/units.h"

namespace plimsoll {

// One signal.
struct Reading {
  Signal signal = Signal::kMemory;
  Quantity capacity;
  // For memory, what the kernel can hand out if it drops all cache.
  Quantity available;
  // Kubelet's figure, which for memory counts active cache as used and kernel memory as free.
  Quantity kubelet_available;
  // Reclaim at this level keeps taking cache that is read again at once.
  bool thrashing = false;
  // How fast use grows, cache apart: over the last moments, and as the lesser of that and the last seconds.
  Quantity recent_growth_per_second;
  Quantity sustained_growth_per_second;
};

struct PodUsage {
  // What ending the pod would free.
  Quantity held;
  // The part of that which may outlive the processes, until the pod is torn down.
  Quantity lingering;
  // Kubelet's measure of use: for memory, the working set.
  Quantity kubelet_use;
  // On a disk this includes writes to files that would stay, such as a hostPath volume's.
  Quantity growth_per_second;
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
  Allowance<Quantity> allowance;
  Protection protection = Protection::kNone;
  std::optional<PodUsage> usage;
  std::optional<Time> evicted_at;
};

// How much is known of a disk, which takes time to measure and to clear. The journal stores these numbers.
enum class Readiness {
  kReady,
  // What the pods hold has not been measured since the shortage began.
  kUnmeasured,
  // Dead containers, unused images or an earlier victim's files may yet be enough.
  kReliefUnderWay,
};

// Of one kind of resource, and for a disk of one signal.
struct Snapshot {
  Time time;
  ResourceKind kind = ResourceKind::kMemory;
  std::vector<Reading> signals;
  std::vector<PodReading> pods;
  // Growth that belongs to no pod.
  Quantity outside_growth_per_second;
  Readiness readiness = Readiness::kReady;
};

}  // namespace plimsoll
