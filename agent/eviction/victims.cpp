#include "agent/eviction/victims.h"

#include <algorithm>
#include <ranges>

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
  Bytes growth = shortage.signal == Signal::kMemory
                     ? snapshot.outside_growth_per_second * seconds_in(kHorizon)
                     : Bytes{};
  for (const PodReading& reading : snapshot.pods) {
    if (reading.protection != Protection::kNone) growth += growth_ahead(reading);
  }
  return growth;
}

Bytes still_needed(const Snapshot& snapshot, const Shortage& shortage) {
  // By now a victim has been killed and has exited. What is left of it waits on kubelet or on the kernel.
  constexpr Duration kPrompt = 3s;
  Bytes needed = shortage.threshold + shortage.minimum_reclaim - shortage.available;
  Bytes live_growth_per_second = snapshot.outside_growth_per_second;
  Bytes slow_relief;
  for (const PodReading& reading : snapshot.pods) {
    if (!reading.memory) continue;
    if (!reading.evicted_at) {
      live_growth_per_second += reading.memory->growth_per_second;
      if (reading.protection == Protection::kNone) needed += growth_ahead(reading);
    } else if (const Duration waited = snapshot.time - *reading.evicted_at; waited < kReliefDeadline) {
      const Bytes held = reading.memory->unreclaimable;
      const Bytes slow = waited < kPrompt ? std::min(held, reading.memory->shared) : held;
      slow_relief += slow;
      needed -= held - slow;
    }
  }
  const bool no_time_to_wait = shortage.trigger == Trigger::kFloor &&
                               live_growth_per_second * seconds_in(kPrompt) > shortage.available;
  return no_time_to_wait ? needed : needed - slow_relief;
}

Bytes relief_from(const Snapshot& snapshot, const std::vector<Candidate>& pods) {
  Bytes relief;
  for (const Candidate& pod : pods) relief += relief_from(snapshot.pods[pod.index]);
  return relief;
}

// Spares, most important first, each pod without which the rest still give what is needed.
std::vector<Candidate> without_needless(const Snapshot& snapshot, const std::vector<Candidate>& pods,
                                        Bytes needed) {
  Bytes surplus = relief_from(snapshot, pods) - needed;
  std::vector<Candidate> kept;
  for (const Candidate& pod : std::views::reverse(pods)) {
    const Bytes relief = relief_from(snapshot.pods[pod.index]);
    if (relief <= surplus) {
      surplus -= relief;
    } else {
      kept.push_back(pod);
    }
  }
  std::ranges::reverse(kept);
  return kept;
}

void choose_cure(const Snapshot& snapshot, const std::vector<Candidate>& order, Bytes needed,
                 Decision& decision) {
  std::vector<Candidate> walked;
  for (Bytes gathered; gathered < needed; gathered += relief_from(snapshot.pods[walked.back().index])) {
    walked.push_back(order[walked.size()]);
  }
  decision.victims = without_needless(snapshot, walked, needed);

  // The horizon settles who should give way to whom. But a pod that lives on may stop growing at any moment,
  // so others pay for only the next second of that.
  Bytes growth_left;
  for (const Candidate& pod : order) growth_left += growth_ahead(snapshot.pods[pod.index]);
  for (const Candidate& pod : decision.victims) growth_left -= growth_ahead(snapshot.pods[pod.index]);
  const Bytes needed_now = needed - growth_left * (1 - 1 / seconds_in(kHorizon));
  if (growth_left.count > 0) decision.victims = without_needless(snapshot, decision.victims, needed_now);

  decision.verdict =
      decision.victims.empty() ? Decision::Verdict::kReliefOnItsWay : Decision::Verdict::kCured;
  if (decision.victims.empty()) return;
  const auto last = std::ranges::find(walked, decision.victims.back().index, &Candidate::index);
  decision.spared = last - walked.begin() + 1 - decision.victims.size();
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
  // Such growth can make every eviction futile, but nobody pays for it in advance: it may yet end.
  const Bytes within_reach = relief_from(snapshot, order) - unstoppable_growth(snapshot, shortage);
  // A minimum reclaim that is out of reach must not stand in the way of getting back above the line.
  const Bytes aim = within_reach >= needed ? needed : needed - shortage.minimum_reclaim;
  if (aim.count <= 0 || within_reach >= aim) {
    choose_cure(snapshot, order, aim, decision);
    return decision;
  }

  const bool one_is_going = std::ranges::any_of(snapshot.pods, [&](const PodReading& reading) {
    return reading.evicted_at && snapshot.time - *reading.evicted_at < 1s;
  });
  const auto useful = std::ranges::find_if(
      order, [&](const Candidate& pod) { return relief_from(snapshot.pods[pod.index]) >= 1_MiB; });
  if (shortage.trigger == Trigger::kFloor && !one_is_going && useful != order.end()) {
    decision.verdict = Decision::Verdict::kLastResort;
    decision.victims.push_back(*useful);
  }
  return decision;
}

}  // namespace plimsoll::eviction
