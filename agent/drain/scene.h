#pragma once

// The cluster during a drain: which pods stay where they are, and what that leaves on each node.

#include <array>

#include "agent/drain/cluster.h"

namespace plimsoll::drain {

enum Presence : std::uint8_t {
  kStays,
  kMayGo,
  // It is there at first, and gone in the end.
  kLeaves,
};

template <class Value>
using ByPresence = std::array<Value, 3>;

// The nodes, grouped into domains by the value of one label.
struct Topology {
  // By node. Absent for one that lacks the label.
  std::vector<std::optional<std::size_t>> domain_of;
  std::vector<std::vector<std::size_t>> members;
};

// It refers to the cluster.
class Scene {
 public:
  // Places in Cluster::pods.
  using Pods = std::vector<std::size_t>;

  // `presence` is by pod.
  Scene(const Cluster& cluster, std::vector<Presence> presence);

  const Cluster& cluster() const { return cluster_; }
  Presence presence(std::size_t pod) const { return presence_[pod]; }
  // The pods that take up room on a node.
  const Pods& bound() const { return bound_; }
  // Those of them that may match the term.
  const Pods& candidates_for(const PodTerm& term) const;
  // Those of them that may clash with the pod, by either's anti-affinity or by a host port.
  Pods possible_foes_of(const Pod& pod) const;

  // Under the empty key, each node is a domain.
  const Topology& topology(const std::string& key) const;
  // By node: what is left beside the pods that stay, then beside those that may go too, then beside all.
  const std::vector<ByPresence<std::int64_t>>& room(const std::string& resource) const;

 private:
  const Cluster& cluster_;
  const std::vector<Presence> presence_;
  Pods bound_;
  std::map<int, Pods> by_port_;
  // By the anchors of their anti-affinities.
  std::map<decltype(PodTerm::anchor), Pods> averse_;
  // These are filled when first asked for. The first is by a label's key, then its value.
  mutable std::map<std::string, std::map<std::string, Pods>> labelled_;
  mutable std::map<std::string, Topology> topologies_;
  mutable std::map<std::string, std::vector<ByPresence<std::int64_t>>> rooms_;
};

}  // namespace plimsoll::drain
