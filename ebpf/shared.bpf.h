#pragma once

// The maps and helpers that several probes use.

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "ebpf/kernel.bpf.h"
#include "ebpf/records.h"

#define MAX_CGROUP_DEPTH 12

struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __uint(max_entries, 16384);
  __type(key, __u64);
  __type(value, struct cgroup_record);
} cgroups SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, MOST_ACTIVITIES);
  __type(key, struct activity_key);
  __type(value, struct activity_record);
} activities SEC(".maps");

static __always_inline void wake(void* ring) {
  __u64 nothing = 0;
  bpf_ringbuf_output(ring, &nothing, sizeof nothing, BPF_RB_FORCE_WAKEUP);
}

// The daemon sets a countdown, and gets at most one wake-up for it. So a ring cannot fill while it runs.
static __always_inline void count_down(__s64* left, __s64 amount, void* ring) {
  if (*left <= 0) return;
  const __s64 before = __sync_fetch_and_add(left, -amount);
  if (before > 0 && before <= amount) wake(ring);
}

// The record of the current task's pod or, outside the pods, of its own cgroup.
static __always_inline struct activity_record* current_activity(__u32 device) {
  struct cgroup* cgroup = bpf_get_current_task_btf()->cgroups->dfl_cgrp;
  struct activity_key key = {.cgroup_id = cgroup->kn->id, .device = device};
  for (int level = 0; level < MAX_CGROUP_DEPTH && cgroup; ++level) {
    const __u64 id = cgroup->kn->id;
    if (id == 0) break;
    const struct cgroup_record* tracked = bpf_map_lookup_elem(&cgroups, &id);
    if (tracked && !tracked->braked) {
      key.cgroup_id = id;
      key.is_pod = 1;
      break;
    }
    cgroup = cgroup->self.parent->cgroup;
  }
  struct activity_record* record = bpf_map_lookup_elem(&activities, &key);
  if (!record) {
    const struct activity_record empty = {};
    bpf_map_update_elem(&activities, &key, &empty, BPF_NOEXIST);
    record = bpf_map_lookup_elem(&activities, &key);
  }
  if (record && !key.is_pod) {
    const __u64 epoch = bpf_ktime_get_ns() >> EPOCH_SHIFT;
    if (record->epoch != epoch) {
      record->epoch = epoch;
      record->bytes_at_epoch = record->bytes;
      record->objects_at_epoch = record->objects;
    }
    bpf_get_current_comm(record->command, sizeof record->command);
  }
  return record;
}
