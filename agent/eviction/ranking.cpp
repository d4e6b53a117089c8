#include "agent/eviction/ranking.h"

#include <algorithm>
#include <tuple>

namespace plimsoll::eviction {
namespace {

Bytes excess_of(const PodReading& reading, Ranking ranking) {
  if (!reading.memory) return {};
  const Bytes used =
      ranking == Ranking::kKubelet ? reading.memory->working_set : reading.memory->unreclaimable;
  return used - reading.allowance.request.value_or(Bytes{});
}

Bytes growth_of(const PodReading& reading) {
  return reading.memory ? reading.memory->growth_per_second : Bytes{};
}

// The UID settles ties, so that one snapshot always gives one order.
auto qos_key(const Candidate& candidate, const Pod& pod) {
  const bool unentitled = candidate.group <= Group::kOverRequest;
  return std::tuple(unentitled ? Group::kBestEffort : candidate.group, pod.priority, !candidate.runaway,
                    candidate.group, -candidate.excess.count, std::string_view(pod.uid));
}

auto kubelet_key(const Candidate& candidate, const PodReading& reading) {
  return std::tuple(reading.memory.has_value(), candidate.excess.count <= 0, reading.pod->priority,
                    -candidate.excess.count, std::string_view(reading.pod->uid));
}

}  // namespace

Group group_of(const PodReading& reading) {
  if (reading.pod->qos == Qos::kBestEffort) return Group::kBestEffort;
  if (reading.pod->qos == Qos::kGuaranteed) return Group::kGuaranteed;
  return excess_of(reading, Ranking::kQos).count > 0 ? Group::kOverRequest : Group::kWithinRequest;
}

std::vector<Candidate> rank(const Snapshot& snapshot, Ranking ranking) {
  Bytes all_growth = snapshot.outside_growth_per_second;
  for (const PodReading& reading : snapshot.pods) {
    if (!reading.evicted_at) all_growth += growth_of(reading);
  }
  std::vector<Candidate> candidates;
  candidates.reserve(snapshot.pods.size());
  for (std::size_t index = 0; index < snapshot.pods.size(); ++index) {
    const PodReading& reading = snapshot.pods[index];
    if (reading.protection != Protection::kNone || reading.evicted_at) continue;
    const Group group = group_of(reading);
    candidates.push_back({.index = index,
                          .group = group,
                          .excess = excess_of(reading, ranking),
                          .runaway = group <= Group::kOverRequest && growth_of(reading) > all_growth / 2});
  }
  if (ranking == Ranking::kKubelet) {
    std::ranges::sort(candidates, {},
                      [&](const Candidate& c) { return kubelet_key(c, snapshot.pods[c.index]); });
  } else {
    std::ranges::sort(candidates, {},
                      [&](const Candidate& c) { return qos_key(c, *snapshot.pods[c.index].pod); });
  }
  return candidates;
}

}  // namespace plimsoll::eviction
