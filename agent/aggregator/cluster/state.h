#pragma once

// What the aggregator knows of the cluster: plain values, with no field that nothing reads.

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "agent/kube/selector.h"
#include "agent/kube/vpa_object.h"
#include "agent/model/pod.h"

namespace plimsoll::aggregator::cluster {

// What the replicas of a workload have in common. It is stored once for all of them.
struct Blueprint {
  // With no name, UID or progress.
  Pod pod;
  // KIND/NAME of its own controller. Empty for a bare pod.
  std::string owner;
  kube::Labels labels;

  bool operator==(const Blueprint&) const = default;
};

// A pod that has not finished.
struct PodState {
  std::shared_ptr<const Blueprint> blueprint;
  std::string uid;
  std::string node;
  WallTime created;
  std::optional<WallTime> ready_since;
  // When one of its containers last ended.
  WallTime crashed;
  // How long a container had run when its latest OOM kill came. Only the last end of each is known.
  std::optional<Duration> oom_after;
  int restarts = 0;
  bool terminating = false;

  bool operator==(const PodState&) const = default;
};

// One of the built-in controllers.
struct Controller {
  // KIND/NAME of its own controller, if it has one.
  std::string owner;
  std::optional<int> replicas;
  // As its template has them.
  ResourcesByContainer resources;

  bool operator==(const Controller&) const = default;
};

// An HPA, or KEDA's ScaledObject.
struct Scaler {
  struct Metric {
    std::string resource;
    // Empty for the whole pod.
    std::string container;

    bool operator==(const Metric&) const = default;
  };
  // KIND/NAME.
  std::string target;
  // Only those that are measured against requests.
  std::vector<Metric> utilisation;

  bool operator==(const Scaler&) const = default;
};

// One entry of a LimitRange.
struct Bounds {
  bool whole_pod = false;
  Amounts least;
  Amounts most;
  // Of limit to request, by resource.
  std::map<std::string, double> most_ratio;

  bool operator==(const Bounds&) const = default;
};

// The scale subresource of a kind that is not built in.
struct Scale {
  std::optional<kube::Selector> selector;
  // If not empty, why it could not be read.
  std::string problem;

  bool operator==(const Scale&) const = default;
};

struct NodeState {
  Amounts allocatable;
  // By Cluster Autoscaler or Karpenter.
  bool draining = false;
  kube::Labels labels;

  bool operator==(const NodeState&) const = default;
};

// A running part of the stock VPA.
struct Rival {
  // Or else it applies recommendations.
  bool recommends = false;
  // Such as "pod kube-system/vpa-updater-1".
  std::string evidence;
  WallTime until = WallTime::max();

  bool operator==(const Rival&) const = default;
};

// Keys are names, or KIND/NAME where kinds share a table.
template <class Value>
using Table = std::map<std::string, Value>;

struct Namespace {
  Table<PodState> pods;
  Table<Controller> controllers;
  Table<kube::Vpa> vpas;
  Table<Scaler> scalers;
  Table<std::vector<Bounds>> limit_ranges;
  Table<Scale> scales;

  // These are filled only for kWholeCluster.
  Table<NodeState> nodes;
  Table<Rival> rivals;
  Table<bool> goldilocks;

  bool operator==(const Namespace&) const = default;
};

inline constexpr const char* kWholeCluster = "";

struct State {
  Table<Namespace> namespaces;

  // An empty one if nothing is known of it.
  const Namespace& in(const std::string& name) const;
};

// The kind in KIND/NAME.
std::string_view kind_of(std::string_view reference);
bool is_built_in(std::string_view reference);

// The pod's controller, that one's controller, and so on, as far as they are known.
std::vector<std::string> lineage(const Namespace& space, const Blueprint& pod);

// What history is kept under: `reference` or, if it is a ReplicaSet, Job or ReplicationController that
// another controller replaces from time to time, that controller.
std::string workload_of(const Namespace& space, const std::string& reference);

}  // namespace plimsoll::aggregator::cluster
