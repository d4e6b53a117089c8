#pragma once

#include <vector>

#include "agent/daemon/discovery/pod_table.h"

namespace plimsoll::daemon {

// Turns the kernel's counters into snapshots, through descriptors that are already open. For the guard alone.
class MemorySensor {
 public:
  explicit MemorySensor(const cgroups::Path& proc);

  // Fills in the time and the signals. Unless `exact`, it stops at a lower bound that is well above the
  // lines.
  void read_signals(const PodTable& table, Time now, bool exact, Snapshot& snapshot);
  // Fills in the pods, all read now. Call it after `read_signals`.
  void read_pods(const PodTable& table, Snapshot& snapshot);
  // Samples the pods if that is due, so that a later decision knows who has been growing.
  void sample_pods(const PodTable& table, Time now);
  // What pods have requested and, when last sampled, did not hold.
  static Bytes unused_requests(const PodTable& table);
  // Call it before memory is freed on purpose, so that what lands on the CPUs' free lists counts.
  void expect_freed_memory(Time now);

 private:
  struct Level {
    eviction::Growth growth{ResourceKind::kMemory};
    eviction::ThrashDetector thrash;
    std::int64_t reclaim_count = 0;

    void judge(Time now, Bytes unreclaimable, Reading& reading);
  };

  std::optional<Reading> read_node(const eviction::LineSettings& settings, Time now, bool exact);
  std::optional<Reading> read_parent(const PodTable& table, Bytes node_capacity, Time now, bool exact);
  Bytes surplus_on_free_lists();

  const cgroups::File meminfo_;
  const cgroups::File vmstat_;
  const cgroups::File zoneinfo_;
  std::vector<char> buffer_;
  Level node_;
  Level parent_;
  Bytes node_unreclaimable_;
  Bytes on_free_lists_;
  Bytes free_list_baseline_{cgroups::kUnlimited};
  Time expected_at_;
  Time sampled_at_;
  Bytes unreclaimable_when_sampled_;
};

}  // namespace plimsoll::daemon
