#include "agent/drain/scene.h"

#include <algorithm>

namespace plimsoll::drain {

Scene::Scene(const Cluster& cluster, std::vector<Presence> presence)
    : cluster_(cluster), presence_(std::move(presence)) {
  for (std::size_t at = 0; at < cluster.pods.size(); ++at) {
    const Pod& pod = cluster.pods[at];
    if (!pod.node || pod.finished) continue;
    bound_.push_back(at);
    for (const PodTerm& term : pod.anti_affinity) averse_[term.anchor].push_back(at);
    for (const HostPort& port : pod.ports) by_port_[port.number].push_back(at);
  }
}

const Scene::Pods& Scene::candidates_for(const PodTerm& term) const {
  if (!term.anchor) return bound_;
  const auto& [key, value] = *term.anchor;
  const auto [entry, is_new] = labelled_.try_emplace(key);
  if (is_new) {
    for (const std::size_t at : bound_) {
      const Labels& labels = *cluster_.pods[at].labels;
      if (const auto label = labels.find(key); label != labels.end())
        entry->second[label->second].push_back(at);
    }
  }
  return entry->second[value];
}

Scene::Pods Scene::possible_foes_of(const Pod& pod) const {
  std::vector<bool> is_foe(cluster_.pods.size());
  const auto mark = [&is_foe](const Pods& pods) {
    for (const std::size_t at : pods) is_foe[at] = true;
  };
  const auto mark_those_under = [&mark](const auto& index, const auto& key) {
    if (const auto found = index.find(key); found != index.end()) mark(found->second);
  };
  for (const PodTerm& term : pod.anti_affinity) mark(candidates_for(term));
  for (const HostPort& port : pod.ports) mark_those_under(by_port_, port.number);
  for (const auto& [key, value] : *pod.labels) mark_those_under(averse_, std::pair(key, value));
  mark_those_under(averse_, std::nullopt);
  Pods foes;
  std::ranges::copy_if(bound_, std::back_inserter(foes), [&is_foe](std::size_t at) { return is_foe[at]; });
  return foes;
}

const Topology& Scene::topology(const std::string& key) const {
  const auto [entry, is_new] = topologies_.try_emplace(key);
  Topology& topology = entry->second;
  if (!is_new) return topology;
  std::map<std::string_view, std::size_t> domains;
  topology.domain_of.resize(cluster_.nodes.size());
  for (std::size_t at = 0; at < cluster_.nodes.size(); ++at) {
    const Node& node = cluster_.nodes[at];
    if (!key.empty() && !node.labels.contains(key)) continue;
    const std::size_t domain =
        domains.try_emplace(key.empty() ? node.name : node.labels.at(key), domains.size()).first->second;
    topology.domain_of[at] = domain;
    topology.members.resize(domains.size());
    topology.members[domain].push_back(at);
  }
  return topology;
}

const std::vector<ByPresence<std::int64_t>>& Scene::room(const std::string& resource) const {
  constexpr auto kBoundless = static_cast<std::int64_t>(Bytes::kLargest);
  const auto [entry, is_new] = rooms_.try_emplace(resource);
  auto& room = entry->second;
  if (!is_new) return room;
  for (const Node& node : cluster_.nodes) {
    const auto listed = node.allocatable.find(resource);
    const std::int64_t unlisted = resource == kVolumeSlots ? kBoundless : 0;
    room.emplace_back().fill(listed != node.allocatable.end() ? listed->second : unlisted);
  }
  for (const std::size_t at : bound_) {
    const Pod& pod = cluster_.pods[at];
    const auto request = pod.requests.find(resource);
    if (request == pod.requests.end()) continue;
    for (std::size_t level = presence_[at]; level <= kLeaves; ++level) {
      std::int64_t& left = room[*pod.node][level];
      left = std::max(left - request->second, -kBoundless);
    }
  }
  return room;
}

}  // namespace plimsoll::drain
