#include "agent/drain/cluster.h"

#include <algorithm>

namespace plimsoll::drain {

void Node::cordon() {
  unschedulable = true;
  if (!std::ranges::contains(taints, cordon_taint().key, &Taint::key)) taints.push_back(cordon_taint());
}

bool Toleration::tolerates(const Taint& taint) const {
  return (effect.empty() || effect == taint.effect) && (key.empty() || key == taint.key) &&
         (!value || *value == taint.value);
}

bool NodeRule::admits(const Node& node) const {
  const auto has_labels = [&node](const kube::Selector& wanted) { return wanted.matches(node.labels); };
  const auto has_name = [&node](const auto& test) { return (node.name == test.first) == test.second; };
  return std::ranges::any_of(terms, [&](const Term& term) {
    return std::ranges::all_of(term.labels, has_labels) && std::ranges::all_of(term.names, has_name);
  });
}

bool HostPort::clashes_with(const HostPort& other) const {
  return number == other.number && protocol == other.protocol &&
         (address.empty() || other.address.empty() || address == other.address);
}

bool Needs::selects(const Node& node) const {
  return std::ranges::all_of(node_rules, [&node](const NodeRule& rule) { return rule.admits(node); });
}

bool Needs::tolerates(const Taint& taint) const {
  return std::ranges::any_of(tolerations, [&taint](const Toleration& one) { return one.tolerates(taint); });
}

bool Pod::is_of(std::string_view kind) const {
  return std::string_view(controller).substr(0, controller.find('/')) == kind;
}

bool Budget::covers(const Pod& pod) const {
  return pod.namespace_name == namespace_name && selector && selector->matches(*pod.labels);
}

bool Cluster::matches(const PodTerm& term, const Pod& pod) const {
  if (!std::ranges::contains(term.namespaces, pod.namespace_name)) {
    if (!term.namespace_selector) return false;
    const auto space = namespaces.find(pod.namespace_name);
    if (space == namespaces.end() || !term.namespace_selector->matches(space->second)) return false;
  }
  return term.selector && term.selector->matches(*pod.labels);
}

}  // namespace plimsoll::drain
