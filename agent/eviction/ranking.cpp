#include "agent/eviction/ranking.h"

#include <algorithm>
#include <tuple>

namespace plimsoll::eviction {
namespace {

Quantity excess_of(const PodReading& reading, Ranking ranking) {
  if (!reading.usage) return {};
  const Quantity used = ranking == Ranking::kKubelet ? reading.usage->kubelet_use : reading.usage->held;
  return used - reading.allowance.request.value_or(Quantity{});
}

Quantity growth_of(const PodReading& reading) {
  return reading.usage ? reading.usage->growth_per_second : Quantity{};
}

// The UID settles ties, so that one snapshot always gives one order.
auto qos_key(const Candidate& candidate, const PodReading& reading) {
  const bool unentitled = candidate.group <= Group::kOverRequest;
  return std::tuple(unentitled ? Group::kBestEffort : candidate.group, reading.pod->priority,
                    !candidate.runaway, candidate.group, -candidate.excess.count,
                    std::string_view(reading.pod->uid));
}

auto contribution_key(const Candidate& candidate, const PodReading& reading) {
  const Quantity held = reading.usage ? reading.usage->held : Quantity{};
  return std::tuple(reading.pod->priority, !candidate.runaway,
                    -(held + growth_of(reading) * seconds_in(kHorizon)).count,
                    std::string_view(reading.pod->uid));
}

auto kubelet_key(const Candidate& candidate, const PodReading& reading) {
  return std::tuple(reading.usage.has_value(), candidate.excess.count <= 0, reading.pod->priority,
                    -candidate.excess.count, std::string_view(reading.pod->uid));
}

auto kubelet_pid_key(const Candidate& candidate, const PodReading& reading) {
  return std::tuple(reading.pod->priority, reading.usage.has_value(), -candidate.excess.count,
                    std::string_view(reading.pod->uid));
}

void mark_runaway(const Snapshot& snapshot, std::vector<Candidate>& candidates) {
  const auto growth = [&](const Candidate& candidate) { return growth_of(snapshot.pods[candidate.index]); };
  const auto fastest = std::ranges::max_element(candidates, {}, growth);
  if (fastest == candidates.end()) return;
  Quantity all_growth = snapshot.outside_growth_per_second;
  for (const PodReading& reading : snapshot.pods) {
    if (!reading.evicted_at) all_growth += growth_of(reading);
  }
  if (snapshot.kind == ResourceKind::kMemory) {
    fastest->runaway = fastest->group <= Group::kOverRequest && growth(*fastest) > all_growth / 2;
    return;
  }
  // Several can share the blame, as a filler's replicas do. They then go one by one.
  Quantity stoppable;
  for (const Candidate& candidate : candidates) stoppable += growth(candidate);
  // On a disk somebody always writes, so being the fastest is not enough.
  const bool steep =
      !is_storage(snapshot.kind) || growth(*fastest) * seconds_in(10h) > snapshot.signals.front().capacity;
  fastest->runaway = steep && stoppable > all_growth / 2;
}

}  // namespace

Group group_of(const PodReading& reading, ResourceKind kind) {
  if (kind != ResourceKind::kMemory || reading.pod->qos == Qos::kBestEffort) return Group::kBestEffort;
  if (reading.pod->qos == Qos::kGuaranteed) return Group::kGuaranteed;
  return excess_of(reading, Ranking::kQos).count > 0 ? Group::kOverRequest : Group::kWithinRequest;
}

std::vector<Candidate> rank(const Snapshot& snapshot, Ranking ranking) {
  std::vector<Candidate> candidates;
  candidates.reserve(snapshot.pods.size());
  for (std::size_t index = 0; index < snapshot.pods.size(); ++index) {
    const PodReading& reading = snapshot.pods[index];
    if (reading.protection != Protection::kNone || reading.evicted_at) continue;
    candidates.push_back({index, group_of(reading, snapshot.kind), excess_of(reading, ranking)});
  }
  mark_runaway(snapshot, candidates);
  const auto sort_by = [&](auto key) {
    std::ranges::sort(candidates, {}, [&](const Candidate& c) { return key(c, snapshot.pods[c.index]); });
  };
  if (ranking == Ranking::kKubelet) {
    snapshot.kind == ResourceKind::kPids ? sort_by(kubelet_pid_key) : sort_by(kubelet_key);
  } else {
    snapshot.kind == ResourceKind::kMemory ? sort_by(qos_key) : sort_by(contribution_key);
  }
  return candidates;
}

}  // namespace plimsoll::eviction
