// Wakes the guard when memory grows or a brake bites, counts reclaim and OOM kills per cgroup, and keeps an
// evicted container from reporting success.

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "ebpf/records.h"

// The kernel lets only GPL-compatible programs read its structures.
char LICENSE[] SEC("license") = "Dual MIT/GPL";

#define SIGKILL 9
#define MAX_CGROUP_DEPTH 12
// One pass of reclaim aims at 32 pages. Fewer means that there is no cache left to take.
#define FRUITFUL_RECLAIM_PAGES 32

// Only the fields in use; CO-RE finds their offsets in the running kernel.
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct kernfs_node {
  __u64 id;
};
struct cgroup;
struct cgroup_subsys_state {
  struct cgroup* cgroup;
  struct cgroup_subsys_state* parent;
};
struct cgroup {
  struct cgroup_subsys_state self;
  struct kernfs_node* kn;
};
struct css_set {
  struct cgroup* dfl_cgrp;
};
struct task_struct {
  struct css_set* cgroups;
  struct task_struct* real_parent;
};
#pragma clang attribute pop

struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, 64 << 10);
} wakeups SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __uint(max_entries, 16384);
  __type(key, __u64);
  __type(value, struct cgroup_record);
} cgroups SEC(".maps");

// The guard sets both, and each probe clears its own as it fires: at most one wake-up for each arming. So the
// ring cannot fill while the guard runs.
__s64 pages_until_wakeup = 0;
__u64 brakes_armed = 0;

static __always_inline void wake_guard(void) {
  __u64 nothing = 0;
  bpf_ringbuf_output(&wakeups, &nothing, sizeof nothing, BPF_RB_FORCE_WAKEUP);
}

// Charges reach this function in batches of 64 pages, which makes it far cheaper to trace than the fault
// path.
SEC("fentry/page_counter_try_charge")
int plim_charge(__u64* arguments) {
  const __s64 pages = arguments[1];
  if (pages_until_wakeup <= 0) return 0;
  const __s64 before = __sync_fetch_and_add(&pages_until_wakeup, -pages);
  if (before > 0 && before <= pages) wake_guard();
  return 0;
}

SEC("tp_btf/mm_vmscan_memcg_reclaim_end")
int plim_reclaim(__u64* arguments) {
  const __u64 reclaimed_pages = arguments[0];
  // A container that streams files comes here constantly, so this walks up with plain loads and stops early.
  struct cgroup* cgroup = bpf_get_current_task_btf()->cgroups->dfl_cgrp;
  for (int level = 0; level < MAX_CGROUP_DEPTH && cgroup; ++level) {
    const __u64 id = cgroup->kn->id;
    struct cgroup_record* record = bpf_map_lookup_elem(&cgroups, &id);
    if (record && !record->braked) {
      __sync_fetch_and_add(&record->reclaims, 1);
      break;
    }
    if (record && reclaimed_pages < FRUITFUL_RECLAIM_PAGES && brakes_armed) {
      brakes_armed = 0;
      wake_guard();
    }
    cgroup = cgroup->self.parent->cgroup;
  }
  return 0;
}

// Before Linux 6.9 the mark_victim tracepoint gives only a PID. Every OOM kill passes through this function.
SEC("fentry/__oom_kill_process")
int plim_oom(__u64* arguments) {
  struct task_struct* victim = (struct task_struct*)arguments[0];
  struct cgroup* cgroup = BPF_CORE_READ(victim, cgroups, dfl_cgrp);
  for (int level = 0; level < MAX_CGROUP_DEPTH && cgroup; ++level) {
    const __u64 id = BPF_CORE_READ(cgroup, kn, id);
    struct cgroup_record* record = bpf_map_lookup_elem(&cgroups, &id);
    if (record) __sync_fetch_and_add(&record->oom_kills, 1);
    cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
  }
  return 0;
}

// Kubelet drops the reason `Evicted` from a pod whose containers all exit 0. A kill that arrives once the
// process has finished its shutdown changes nothing but that code.
SEC("fentry/do_group_exit")
int plim_exit(__u64* arguments) {
  if ((int)arguments[0] != 0) return 0;
  struct task_struct* task = (struct task_struct*)bpf_get_current_task();
  // Only the runtime sees the code of a process whose parent is outside its cgroup.
  if (BPF_CORE_READ(task, cgroups, dfl_cgrp) == BPF_CORE_READ(task, real_parent, cgroups, dfl_cgrp)) return 0;
  for (int level = 1; level < MAX_CGROUP_DEPTH; ++level) {
    const __u64 id = bpf_get_current_ancestor_cgroup_id(level);
    if (id == 0) break;
    const struct cgroup_record* record = bpf_map_lookup_elem(&cgroups, &id);
    if (record && record->stopping) {
      bpf_send_signal(SIGKILL);
      break;
    }
  }
  return 0;
}
