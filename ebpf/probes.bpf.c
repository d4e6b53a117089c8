// Wakes the guard when memory or tasks grow or a brake bites, counts reclaim, OOM kills and forks per cgroup,
// and keeps an evicted container from reporting success.

#include "ebpf/disk.bpf.h"
#include "ebpf/shared.bpf.h"

// The kernel lets only GPL-compatible programs read its structures.
char LICENSE[] SEC("license") = "Dual MIT/GPL";

// One pass of reclaim aims at 32 pages. Fewer means that there is no cache left to take.
#define FRUITFUL_RECLAIM_PAGES 32

struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, 64 << 10);
} wakeups SEC(".maps");

__s64 pages_until_wakeup = 0;
__s64 forks_until_wakeup = 0;
// The guard sets it, and the probe clears it as it fires.
__u64 brakes_armed = 0;

// Charges reach this function in batches of 64 pages, which makes it far cheaper to trace than the fault
// path.
SEC("fentry/page_counter_try_charge")
int plim_charge(__u64* arguments) {
  count_down(&pages_until_wakeup, arguments[1], &wakeups);
  return 0;
}

// It fires for threads too.
SEC("tp_btf/sched_process_fork")
int plim_fork(__u64* arguments) {
  struct activity_record* record = current_activity(0);
  if (record) __sync_fetch_and_add(&record->objects, 1);
  count_down(&forks_until_wakeup, 1, &wakeups);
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
      wake(&wakeups);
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
