#include "agent/drain/waiting.h"

#include <algorithm>
#include <set>

namespace plimsoll::drain {
namespace {

bool may_use(const Pod& pod, const Node& node) {
  // A cordon also takes its node out of a spread that honours taints.
  return (!node.drained || pod.needs->tolerates(cordon_taint()) ||
          std::ranges::any_of(pod.needs->spreads, &Spread::honours_taints)) &&
         pod.needs->selects(node);
}

bool has_a_rule_with(const Cluster& cluster, const Pod& pod, const Pod& other) {
  const auto names = [&cluster](const std::vector<PodTerm>& terms, const Pod& one) {
    return std::ranges::any_of(terms, [&](const PodTerm& term) { return cluster.matches(term, one); });
  };
  const auto counts_it = [&](const Spread& spread) { return cluster.matches(spread.term, other); };
  return names(pod.anti_affinity, other) || names(other.anti_affinity, pod) ||
         names(pod.needs->affinity, other) || std::ranges::any_of(pod.needs->spreads, counts_it);
}

}  // namespace

// A pod that the scheduler has given up on is helped only by a node that changes, or by a rule with a pod
// that moves. Nodes that are not drained change too, where a pod is terminating or its Job may fail.
Waiting find_waiting(const Scene& scene, std::size_t most) {
  const Cluster& cluster = scene.cluster();
  std::vector<const Pod*> moving;
  std::set<const Node*> changing;
  for (const Node& node : cluster.nodes) {
    if (node.drained) changing.insert(&node);
  }
  for (const std::size_t at : scene.bound()) {
    if (scene.presence(at) == kStays) continue;
    moving.push_back(&cluster.pods[at]);
    changing.insert(&cluster.nodes[*cluster.pods[at].node]);
  }

  Waiting waiting;
  for (std::size_t at = 0; at < cluster.pods.size(); ++at) {
    if (!cluster.pods[at].node) waiting.asleep.push_back(at);
  }
  const auto wake_if = [&](auto wakes) {
    std::erase_if(waiting.asleep, [&](std::size_t at) {
      if (!wakes(cluster.pods[at])) return false;
      waiting.awake.push_back(at);
      moving.push_back(&cluster.pods[at]);
      return true;
    });
  };
  wake_if([&changing](const Pod& pod) {
    return !pod.unschedulable ||
           std::ranges::any_of(changing, [&pod](const Node* node) { return may_use(pod, *node); });
  });
  for (std::size_t next = 0; next < moving.size() && waiting.awake.size() <= most; ++next)
    wake_if([&, other = moving[next]](const Pod& pod) { return has_a_rule_with(cluster, pod, *other); });
  return waiting;
}

}  // namespace plimsoll::drain
