#pragma once

// What a drain needs to know of a cluster: plain values, and the scheduler's ways of matching them.

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "agent/kube/selector.h"
#include "agent/model/pod.h"

namespace plimsoll::drain {

using kube::Labels;

// By resource: millicores for "cpu", and whole units for the rest. A pod requests one of "pods".
using Requests = std::map<std::string, std::int64_t>;

// A resource of our own. A pod requests one for each volume that might be attached, which may be too many. A
// node that does not list it has no limit.
inline constexpr const char* kVolumeSlots = "attached volumes";

struct Taint {
  std::string key;
  std::string value;
  std::string effect;
};

inline Taint cordon_taint() { return {"node.kubernetes.io/unschedulable", "", "NoSchedule"}; }

struct Node {
  std::string name;
  Labels labels;
  // Those that keep new pods off. A cordon is one.
  std::vector<Taint> taints;
  Requests allocatable;
  bool unschedulable = false;
  // It is one of those to be drained.
  bool drained = false;

  void cordon();
};

struct Toleration {
  // An empty key or effect matches all.
  std::string key;
  std::optional<std::string> value;
  std::string effect;

  bool tolerates(const Taint& taint) const;
};

// A node must meet one of the terms.
struct NodeRule {
  struct Term {
    std::vector<kube::Selector> labels;
    // Each name that the node must have, or must not.
    std::vector<std::pair<std::string, bool>> names;
  };
  // Such as "its node selector".
  std::string subject;
  std::vector<Term> terms;

  bool admits(const Node& node) const;
};

// One required term of an affinity or anti-affinity between pods.
struct PodTerm {
  // Without one, no pod matches.
  std::optional<kube::Selector> selector;
  std::vector<std::string> namespaces;
  std::optional<kube::Selector> namespace_selector;
  std::string topology_key;
  // A label that the selector demands, if there is one. It spares a search through all pods.
  std::optional<std::pair<std::string, std::string>> anchor;
};

// A topology spread constraint with DoNotSchedule.
struct Spread {
  PodTerm term;
  int max_skew = 1;
  int min_domains = 1;
  bool honours_affinity = true;
  bool honours_taints = false;
};

struct HostPort {
  // Empty for every address.
  std::string address;
  std::string protocol;
  int number = 0;

  bool clashes_with(const HostPort& other) const;
};

// What is known only of pods that may have to be placed: those on a drained node, and those with none yet.
struct Needs {
  // A successor's requests lie between these. They differ if the pod was sized after its template.
  Requests least;
  Requests most;
  std::vector<Toleration> tolerations;
  std::vector<NodeRule> node_rules;
  std::vector<NodeRule> volume_rules;
  std::vector<PodTerm> affinity;
  std::vector<Spread> spreads;
  bool preempts = true;
  // Constraints that are not modelled, which can only rule more nodes out.
  std::vector<std::string> unmodelled;
  // Why a successor may be unlike this pod, or be placed by other rules.
  std::vector<std::string> unforeseeable;

  // The names of the volumes whose data goes with the pod.
  std::vector<std::string> empty_dirs;
  std::vector<std::string> ephemeral_claims;

  // The rest is about its controller.
  bool orphaned = false;
  bool pinned_by_name = false;
  // Of a Job: how many more of its pods may fail.
  std::optional<int> retries;
  // A StatefulSet that makes a pod only once all before it are ready.
  bool ordered = false;

  // By its node selector and node affinity.
  bool selects(const Node& node) const;
  bool tolerates(const Taint& taint) const;
};

struct Pod {
  std::string namespace_name;
  std::string name;
  std::string uid;
  // KIND/NAME, with the group after the kind unless it is built in. Empty for a bare pod.
  std::string controller;
  // Its place in Cluster::nodes.
  std::optional<std::size_t> node;
  std::shared_ptr<const Labels> labels;
  Requests requests;
  std::vector<PodTerm> anti_affinity;
  std::vector<HostPort> ports;
  std::shared_ptr<Needs> needs;

  Qos qos = Qos::kBestEffort;
  std::int32_t priority = 0;
  std::optional<WallTime> deletion_due;
  bool mirror = false;
  // Its phase is past Pending.
  bool started = true;
  bool ready = true;
  bool finished = false;
  // The scheduler has tried it, and found no place.
  bool unschedulable = false;

  std::string full_name() const { return namespace_name + "/" + name; }
  bool is_of(std::string_view kind) const;
};

// A PodDisruptionBudget, with its status.
struct Budget {
  std::string namespace_name;
  std::string name;
  std::optional<kube::Selector> selector;
  bool always_allows_unready = false;
  // Its controller has yet to see its latest spec.
  bool stale = false;
  // If not empty, why its controller cannot work out its status. It then allows no disruption.
  std::string fault;
  int allowed = 0;
  int healthy = 0;
  int desired = 0;

  bool covers(const Pod& pod) const;
};

struct Cluster {
  std::vector<Node> nodes;
  std::vector<Pod> pods;
  std::vector<Budget> budgets;
  std::map<std::string, Labels> namespaces;

  bool matches(const PodTerm& term, const Pod& pod) const;
};

struct Reason {
  // docs/autoscaling.md lists them.
  std::string code;
  // For people. It holds users' text.
  std::string message;
};

enum class Answer { kNo, kMaybe, kYes };

}  // namespace plimsoll::drain
