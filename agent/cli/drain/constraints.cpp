#include "agent/cli/drain/constraints.h"

#include "agent/kube/json.h"

namespace plimsoll::drain {
namespace {

using kube::at;
using kube::count_at;
using kube::text_at;
using nlohmann::json;

std::optional<kube::Selector> parse_node_test(const json& expression) {
  const std::string test = text_at(expression, {"operator"});
  if (test != "Gt" && test != "Lt") return parse_selector({{"matchExpressions", json::array({expression})}});
  auto selector = kube::Selector::parse(text_at(expression, {"key"}) + (test == "Gt" ? ">" : "<") +
                                        expression.at("values").at(0).get<std::string>());
  return selector.ok() ? std::optional(*std::move(selector)) : std::nullopt;
}

decltype(PodTerm::anchor) anchor_of(const json& selector) {
  if (const json& labels = at(selector, {"matchLabels"}); !labels.empty())
    return std::pair(labels.begin().key(), labels.front().get<std::string>());
  for (const json& test : at(selector, {"matchExpressions"})) {
    if (text_at(test, {"operator"}) == "In" && at(test, {"values"}).size() == 1)
      return std::pair(text_at(test, {"key"}), test.at("values").at(0).get<std::string>());
  }
  return std::nullopt;
}

}  // namespace

std::optional<kube::Selector> parse_selector(const json& object) {
  if (object.is_null()) return std::nullopt;
  auto selector = kube::Selector::from_object(object);
  return selector.ok() ? std::optional(*std::move(selector)) : std::nullopt;
}

std::vector<PodTerm> parse_pod_terms(const json& pod, const char* kind) {
  std::vector<PodTerm> terms;
  for (const json& object : at(pod, {"spec", "affinity", kind, kRequired})) {
    PodTerm term{.selector = parse_selector(at(object, {"labelSelector"})),
                 .namespace_selector = parse_selector(at(object, {"namespaceSelector"})),
                 .topology_key = text_at(object, {"topologyKey"}),
                 .anchor = anchor_of(at(object, {"labelSelector"}))};
    for (const json& name : at(object, {"namespaces"})) term.namespaces.push_back(name);
    if (term.namespaces.empty() && !term.namespace_selector)
      term.namespaces = {text_at(pod, {"metadata", "namespace"})};
    terms.push_back(std::move(term));
  }
  return terms;
}

// A term that is empty or invalid matches no node.
NodeRule parse_node_rule(std::string subject, const json& node_selector) {
  NodeRule rule{std::move(subject)};
  for (const json& object : at(node_selector, {"nodeSelectorTerms"})) {
    NodeRule::Term term;
    const json& expressions = at(object, {"matchExpressions"});
    for (const json& expression : expressions) {
      if (auto test = parse_node_test(expression)) term.labels.push_back(*std::move(test));
    }
    for (const json& field : at(object, {"matchFields"}))
      term.names.emplace_back(field.at("values").at(0).get<std::string>(), at(field, {"operator"}) == "In");
    if (term.labels.size() == expressions.size() && term.labels.size() + term.names.size() > 0)
      rule.terms.push_back(std::move(term));
  }
  return rule;
}

Spread parse_spread(const json& constraint, const json& pod) {
  json selector = at(constraint, {"labelSelector"});
  for (const json& key : at(constraint, {"matchLabelKeys"})) {
    const json& value = at(pod, {"metadata", "labels", key.get<std::string>().c_str()});
    if (!value.is_null() && !selector.is_null()) selector["matchLabels"][key.get<std::string>()] = value;
  }
  Spread spread{.term = {.selector = parse_selector(selector),
                         .namespaces = {text_at(pod, {"metadata", "namespace"})},
                         .topology_key = text_at(constraint, {"topologyKey"}),
                         .anchor = anchor_of(selector)},
                .max_skew = count_at(constraint, {"maxSkew"}).value_or(1),
                .min_domains = count_at(constraint, {"minDomains"}).value_or(1),
                .honours_affinity = at(constraint, {"nodeAffinityPolicy"}) != "Ignore",
                .honours_taints = at(constraint, {"nodeTaintsPolicy"}) == "Honor"};
  // Here alone, an empty selector counts no pod.
  if (spread.term.selector && spread.term.selector->empty()) spread.term.selector.reset();
  return spread;
}

std::vector<HostPort> parse_ports(const json& spec) {
  std::vector<HostPort> ports;
  const auto add_those_of = [&ports](const json& container) {
    for (const json& port : at(container, {"ports"})) {
      const std::string address = text_at(port, {"hostIP"});
      if (const int number = count_at(port, {"hostPort"}).value_or(0); number > 0)
        ports.push_back({address == "0.0.0.0" ? "" : address, text_at(port, {"protocol"}), number});
    }
  };
  for (const json& container : at(spec, {"containers"})) add_those_of(container);
  for (const json& container : at(spec, {"initContainers"})) {
    if (at(container, {"restartPolicy"}) == "Always") add_those_of(container);
  }
  return ports;
}

}  // namespace plimsoll::drain
