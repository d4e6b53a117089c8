#include "agent/aggregator/cluster/state.h"

#include <algorithm>
#include <array>

namespace plimsoll::aggregator::cluster {
namespace {

constexpr std::array<std::string_view, 3> kReplaceableKinds = {"ReplicaSet", "Job", "ReplicationController"};
constexpr std::array<std::string_view, 4> kLastingKinds = {"Deployment", "StatefulSet", "DaemonSet",
                                                           "CronJob"};

bool is_replaceable(std::string_view reference) {
  return std::ranges::contains(kReplaceableKinds, kind_of(reference));
}

std::string owner_of(const Namespace& space, const std::string& reference) {
  const auto known = space.controllers.find(reference);
  return known == space.controllers.end() ? "" : known->second.owner;
}

}  // namespace

const Namespace& State::in(const std::string& name) const {
  static const Namespace kEmpty;
  const auto found = namespaces.find(name);
  return found == namespaces.end() ? kEmpty : found->second;
}

std::string_view kind_of(std::string_view reference) { return reference.substr(0, reference.find('/')); }

bool is_built_in(std::string_view reference) {
  return is_replaceable(reference) || std::ranges::contains(kLastingKinds, kind_of(reference));
}

std::vector<std::string> lineage(const Namespace& space, const Blueprint& pod) {
  // Owners can be made to form a ring.
  constexpr std::size_t kDeepest = 5;
  std::vector<std::string> owners;
  for (std::string owner = pod.owner; !owner.empty() && owners.size() < kDeepest;) {
    owners.push_back(owner);
    owner = owner_of(space, owner);
  }
  // A pod can be seen before its ReplicaSet, whose name tells the Deployment's.
  if (owners.size() == 1 && !space.controllers.contains(pod.owner) && pod.pod.workload != pod.owner)
    owners.push_back(pod.pod.workload);
  return owners;
}

std::string workload_of(const Namespace& space, const std::string& reference) {
  const std::string owner = is_replaceable(reference) ? owner_of(space, reference) : "";
  return owner.empty() ? reference : owner;
}

}  // namespace plimsoll::aggregator::cluster
