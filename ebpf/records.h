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

// An epoch is 2^31 ns of the monotonic clock.
enum { MOST_ACTIVITIES = 1024, MOST_DEVICES = 3, EPOCH_SHIFT = 31 };

struct activity_key {
  // A pod's, or else the task's own.
  __u64 cgroup_id;
  // In the kernel's encoding. Zero for forks.
  __u32 device;
  __u32 is_pod;
};

struct activity_record {
  __s64 written;
  // Added less freed. Objects are inodes; for forks they are tasks, and only added.
  __s64 bytes;
  __s64 objects;
  // The rest is kept only outside the pods, to say who has been busy there.
  __u64 epoch;
  __s64 bytes_at_epoch;
  __s64 objects_at_epoch;
  char command[16];
};
