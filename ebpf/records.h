#pragma once

// Layouts that the probes and their loader share.

#include <linux/types.h>

// One for each pod, which counts all that happens below it, and one for each braked container.
struct cgroup_record {
  __u64 reclaims;
  __u64 oom_kills;
  // Non-zero where reclaim that finds nothing should wake the guard.
  __u64 braked;
  // Non-zero for a pod that has been sent its stop signal.
  __u64 stopping;
};
