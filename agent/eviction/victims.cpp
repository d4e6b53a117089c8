#include "agent/eviction/victims.h"

#include <algorithm>

namespace plimsoll::eviction {
namespace {

// Growth within a request is the pod's right and ends there, so it is never held against the pod.
Bytes growth_ahead(const PodReading& reading) {
  if (!reading.memory || reading.evicted_at || group_of(reading) > Group::kOverRequest) return {};
  const Bytes projected = reading.memory->growth_per_second * seconds_in(kHorizon);
  if (!reading.allowance.limit) return projected;
  return std::min(projected, (*reading.allowance.limit - reading.memory->unreclaimable).at_least_zero());
}

// A pod that cannot be measured is not known to help.
Bytes relief_from(const PodReading& reading) {
  return reading.memory ? reading.memory->unreclaimable + growth_ahead(reading) : Bytes{};
}

// Growth that no eviction would stop.
Bytes unstoppable_growth(const Snapshot& snapshot, const Shortage& shortage) {
  Bytes growth = shortage.signal == Signal::kMemory ? snapshot.outside_growth_per_second * seconds_in(kHorizon) : Bytes{};
  for (const PodReading& reading : snapshot.pods) {
    if (reading.protection != Protection::kNone) growth += growth_ahead(reading);
  }
  return growth;
}

Bytes still_needed(const Snapshot& snapshot, const Shortage& shortage) {
  // By now a victim has been killed and has exited. What is left of it waits on kubelet or on the kernel.
  constexpr Duration kPrompt = 3s;
  Bytes growth;
  Bytes prompt_relief;
  Bytes slow_relief;
  for (const PodReading& reading : snapshot.pods) {
    if (reading.protection == Protection::kNone) growth += growth_ahead(reading);
    if (!reading.evicted_at || !reading.memory) continue;
    const Duration waited = snapshot.time - *reading.evicted_at;
    if (waited >= kReliefDeadline) continue;
    const Bytes held = reading.memory->unreclaimable;
    const Bytes slow = waited < kPrompt ? std::min(held, reading.memory->shared) : held;
    slow_relief += slow;
    prompt_relief += held - slow;
  }
  const Bytes deficit = shortage.threshold - shortage.available;
  // At the floor there is no time to wait for slow relief while something else grows.
  if (shortage.trigger == Trigger::kFloor) slow_relief = std::min(slow_relief, deficit);
  return deficit + growth - prompt_relief - slow_relief;
}

}  // namespace

Decision decide(const Snapshot& snapshot, const Shortage& shortage, Ranking ranking) {
  Decision decision{.shortage = shortage};
  const Bytes needed = still_needed(snapshot, shortage);
  if (needed.count <= 0) {
    decision.verdict = Decision::Verdict::kReliefOnItsWay;
    return decision;
  }
  const std::vector<Candidate> order = rank(snapshot, ranking);
  const auto relief = [&](const Candidate& candidate) { return relief_from(snapshot.pods[candidate.index]); };

  // Such growth can make every eviction futile, but nobody pays for it in advance: it may yet end.
  Bytes all_relief;
  for (const Candidate& candidate : order) all_relief += relief(candidate);
  if (all_relief >= needed + unstoppable_growth(snapshot, shortage)) {
    Bytes gathered;
    std::size_t walked = 0;
    while (gathered < needed) gathered += relief(order[walked++]);
    for (std::size_t i = walked; i-- > 0;) {
      if (gathered - relief(order[i]) >= needed) {
        gathered -= relief(order[i]);
        ++decision.spared;
      } else {
        decision.victims.push_back(order[i]);
      }
    }
    std::ranges::reverse(decision.victims);
    decision.verdict = Decision::Verdict::kCured;
    return decision;
  }

  const bool one_is_going = std::ranges::any_of(snapshot.pods, [&](const PodReading& reading) {
    return reading.evicted_at && snapshot.time - *reading.evicted_at < 1s;
  });
  const auto useful = std::ranges::find_if(order, [&](const Candidate& c) { return relief(c) >= 1_MiB; });
  if (shortage.trigger == Trigger::kFloor && !one_is_going && useful != order.end()) {
    decision.verdict = Decision::Verdict::kLastResort;
    decision.victims.push_back(*useful);
  }
  return decision;
}

}  // namespace plimsoll::eviction
