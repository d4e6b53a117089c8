#pragma once

#include "agent/daemon/discovery/pod_table.h"

namespace plimsoll::daemon {

// Counts tasks, through descriptors that are already open. For the guard alone.
class PidSensor {
 public:
  explicit PidSensor(const cgroups::Path& proc);

  // Fills in the time and the signals.
  void read_signals(const PodTable& table, Time now, Snapshot& snapshot);
  // Fills in the pods, all read now. Call it after `read_signals`.
  static void read_pods(const PodTable& table, Snapshot& snapshot);
  // Samples the pods if that is due, so that a later decision knows who has been growing.
  void sample_pods(const PodTable& table, Time now);

 private:
  const cgroups::File load_;
  const cgroups::File most_pids_;
  const cgroups::File most_threads_;
  eviction::Growth node_growth_{ResourceKind::kPids};
  eviction::Growth parent_growth_{ResourceKind::kPids};
  std::int64_t tasks_ = 0;
  std::int64_t tasks_when_sampled_ = 0;
  Time sampled_at_;
};

}  // namespace plimsoll::daemon
