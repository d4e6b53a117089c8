#pragma once

// Which pods a drain takes, by kubectl's rules, and in what order.

#include "agent/drain/cluster.h"

namespace plimsoll::drain {

struct Rules {
  bool force = false;
  bool ignore_daemonsets = false;
  bool delete_emptydir_data = false;
  bool disable_eviction = false;
  kube::Selector pod_selector;
  // A pod whose deletion is this long overdue is not waited for.
  std::optional<Duration> skip_overdue;

  bool skips(const Pod& pod, WallTime now) const;
};

struct Ruling {
  // Its place in Cluster::pods.
  std::size_t pod = 0;
  // If it has all the flags that it needs.
  bool evicted = true;
  // Why it stays, or what is lost with it.
  std::vector<Reason> reasons;
  // While any pod lacks one, none is evicted.
  std::vector<std::string> missing_flags;
};

// For the pods on the drained nodes that the selector picks, in the order of eviction.
std::vector<Ruling> rule_on_pods(const Cluster& cluster, const Rules& rules, WallTime now);

// Pods of one wave go together: those of one node and QoS class. Its system-critical pods go last.
std::pair<std::size_t, int> wave_of(const Pod& pod);

}  // namespace plimsoll::drain
