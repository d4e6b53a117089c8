#include "agent/eviction/victims.h"

#include <algorithm>
#include <functional>
#include <ranges>
#include <span>

namespace plimsoll::eviction {
namespace {

using Verdict = Decision::Verdict;

// By now a victim has been killed and has exited. What is left of it waits on kubelet or on the kernel.
constexpr Duration kPrompt = 3s;

// Less than this is not worth a pod.
Quantity trifle(const Shortage& shortage) {
  const ResourceKind kind = kind_of(shortage.signal);
  if (kind == ResourceKind::kMemory) return 1_MiB;
  if (kind == ResourceKind::kPids) return {16};
  return std::max<Quantity>(shortage.threshold / 100, kind == ResourceKind::kDisk ? 1_MiB : Quantity{100});
}

// The sums of one decision.
class Scales {
 public:
  Scales(const Snapshot& snapshot, const Shortage& shortage) : snapshot_(snapshot), shortage_(shortage) {}

  Quantity still_needed() const;
  // Finds the cure, or the last resort, among `order`.
  void weigh(std::vector<Candidate> order, Quantity needed, Decision& decision) const;
  // For disks and PIDs: the runaway goes alone, and the rest is decided afresh once it has.
  void single_out_runaway(const std::vector<Candidate>& order, Quantity needed, Decision& decision) const;

 private:
  Quantity growth_ahead(const PodReading& reading) const;
  Quantity growth_ahead(const Candidate& pod) const { return growth_ahead(snapshot_.pods[pod.index]); }
  Quantity relief_from(const Candidate& pod) const;
  Quantity relief_from(const std::vector<Candidate>& pods) const;
  Quantity unstoppable_growth() const;
  std::vector<Candidate> without_needless(const std::vector<Candidate>& pods, Quantity needed) const;
  void choose_cure(const std::vector<Candidate>& order, Quantity needed, Decision& decision) const;
  bool must_go(const Candidate& runaway, std::span<const Candidate> ahead, const Decision& decision) const;

  const Snapshot& snapshot_;
  const Shortage& shortage_;
};

// Memory within a request is the pod's right and its growth ends there, so that is never held against it.
Quantity Scales::growth_ahead(const PodReading& reading) const {
  if (!reading.usage || reading.evicted_at || group_of(reading, snapshot_.kind) > Group::kOverRequest)
    return {};
  const Quantity projected = reading.usage->growth_per_second * seconds_in(kHorizon);
  if (!reading.allowance.limit) return projected;
  return std::min(projected, (*reading.allowance.limit - reading.usage->held).at_least_zero());
}

// A pod that cannot be measured is not known to help.
Quantity Scales::relief_from(const Candidate& pod) const {
  const PodReading& reading = snapshot_.pods[pod.index];
  return reading.usage ? reading.usage->held + growth_ahead(reading) : Quantity{};
}

Quantity Scales::relief_from(const std::vector<Candidate>& pods) const {
  Quantity relief;
  for (const Candidate& pod : pods) relief += relief_from(pod);
  return relief;
}

// Growth that no eviction would stop.
Quantity Scales::unstoppable_growth() const {
  const bool whole_node = node_level_of(shortage_.signal) == shortage_.signal;
  Quantity growth = whole_node ? snapshot_.outside_growth_per_second * seconds_in(kHorizon) : Quantity{};
  for (const PodReading& reading : snapshot_.pods) {
    if (reading.protection != Protection::kNone) growth += growth_ahead(reading);
  }
  return growth;
}

Quantity Scales::still_needed() const {
  Quantity needed = deficit_of(shortage_);
  Quantity live_growth_per_second = snapshot_.outside_growth_per_second;
  Quantity slow_relief;
  for (const PodReading& reading : snapshot_.pods) {
    if (!reading.usage) continue;
    if (!reading.evicted_at) {
      live_growth_per_second += reading.usage->growth_per_second;
      if (reading.protection == Protection::kNone) needed += growth_ahead(reading);
    } else if (const Duration waited = snapshot_.time - *reading.evicted_at; waited < kReliefDeadline) {
      const Quantity held = reading.usage->held;
      const Quantity slow = waited < kPrompt ? std::min(held, reading.usage->lingering) : held;
      slow_relief += slow;
      needed -= held - slow;
    }
  }
  const bool no_time_to_wait = (shortage_.trigger == Trigger::kFloor || is_storage(snapshot_.kind)) &&
                               live_growth_per_second * seconds_in(kPrompt) > shortage_.available;
  return no_time_to_wait ? needed : needed - slow_relief;
}

// Spares, most important first, each pod without which the rest still give what is needed.
std::vector<Candidate> Scales::without_needless(const std::vector<Candidate>& pods, Quantity needed) const {
  Quantity surplus = relief_from(pods) - needed;
  std::vector<Candidate> kept;
  for (const Candidate& pod : std::views::reverse(pods)) {
    const Quantity relief = relief_from(pod);
    if (relief <= surplus) {
      surplus -= relief;
    } else {
      kept.push_back(pod);
    }
  }
  std::ranges::reverse(kept);
  return kept;
}

void Scales::choose_cure(const std::vector<Candidate>& order, Quantity needed, Decision& decision) const {
  std::vector<Candidate> walked;
  for (Quantity gathered; gathered < needed; gathered += relief_from(walked.back()))
    walked.push_back(order[walked.size()]);
  decision.victims = without_needless(walked, needed);

  // The horizon settles who should give way to whom. But a pod that lives on may stop growing at any moment,
  // so others pay for only the next second of that.
  Quantity growth_left;
  for (const Candidate& pod : order) growth_left += growth_ahead(pod);
  for (const Candidate& pod : decision.victims) growth_left -= growth_ahead(pod);
  const Quantity needed_now = needed - growth_left * (1 - 1 / seconds_in(kHorizon));
  if (growth_left.count > 0) decision.victims = without_needless(decision.victims, needed_now);

  decision.verdict = decision.victims.empty() ? Verdict::kReliefOnItsWay : Verdict::kCured;
  if (decision.victims.empty()) return;
  const auto last = std::ranges::find(walked, decision.victims.back().index, &Candidate::index);
  decision.spared = last - walked.begin() + 1 - decision.victims.size();
}

void Scales::weigh(std::vector<Candidate> order, Quantity needed, Decision& decision) const {
  const auto is_useful = [&](const Candidate& pod) { return relief_from(pod) >= trifle(shortage_); };
  // Every pod has a few files, and a disk that is just under its line must not be nibbled back over it.
  if (is_storage(snapshot_.kind)) std::erase_if(order, std::not_fn(is_useful));
  // Such growth can make every eviction futile, but nobody pays for it in advance: it may yet end.
  const Quantity within_reach = relief_from(order) - unstoppable_growth();
  // A minimum reclaim that is out of reach must not stand in the way of getting back above the line.
  const Quantity aim = within_reach >= needed ? needed : needed - shortage_.minimum_reclaim;
  if (aim.count <= 0 || within_reach >= aim) return choose_cure(order, aim, decision);

  const bool one_is_going = std::ranges::any_of(snapshot_.pods, [&](const PodReading& reading) {
    return reading.evicted_at && snapshot_.time - *reading.evicted_at < 1s;
  });
  const auto useful = std::ranges::find_if(order, is_useful);
  if (shortage_.trigger == Trigger::kFloor && !one_is_going && useful != order.end()) {
    decision.verdict = Verdict::kLastResort;
    decision.victims.push_back(*useful);
  }
}

bool Scales::must_go(const Candidate& runaway, std::span<const Candidate> ahead,
                     const Decision& decision) const {
  const Quantity growth = snapshot_.pods[runaway.index].usage->growth_per_second;
  const bool relief_under_way = snapshot_.readiness == Readiness::kReliefUnderWay;
  // No files can be freed that soon, so only stopping the writer helps. But on a disk that a victim has left
  // full, that is true of every modest writer.
  const Quantity left =
      std::max(shortage_.available, relief_under_way ? shortage_.threshold / 20 : Quantity{});
  if (is_storage(snapshot_.kind) && growth * seconds_in(kPrompt) > left) return true;
  if (relief_under_way) return false;
  // A pod ahead of it may turn out to hold enough.
  if (snapshot_.readiness == Readiness::kUnmeasured && !ahead.empty()) return false;
  if (std::ranges::contains(decision.victims, runaway.index, &Candidate::index)) return true;
  // Only pods that rank before it may be asked to make room for it.
  const bool others_give_way = decision.verdict != Verdict::kNoCure &&
                               std::ranges::all_of(decision.victims, [ahead](const Candidate& victim) {
                                 return std::ranges::contains(ahead, victim.index, &Candidate::index);
                               });
  const bool crossed_the_line = growth_ahead(runaway) >= shortage_.threshold - shortage_.available;
  return !others_give_way && (crossed_the_line || shortage_.trigger == Trigger::kAheadOfKubelet);
}

void Scales::single_out_runaway(const std::vector<Candidate>& order, Quantity needed,
                                Decision& decision) const {
  const auto runaway = std::ranges::find(order, true, &Candidate::runaway);
  if (runaway != order.end() && must_go(*runaway, {order.begin(), runaway}, decision)) {
    decision.verdict = relief_from(*runaway) >= needed ? Verdict::kCured : Verdict::kStopsGrowth;
    decision.victims = {*runaway};
    decision.spared = runaway - order.begin();
  } else if (snapshot_.readiness != Readiness::kReady) {
    decision = {.shortage = shortage_, .verdict = Verdict::kWaiting};
  }
}

}  // namespace

Decision decide(const Snapshot& snapshot, const Shortage& shortage, Ranking ranking) {
  const Scales scales(snapshot, shortage);
  Decision decision{.shortage = shortage};
  const Quantity needed = scales.still_needed();
  if (needed.count <= 0) {
    decision.verdict = Verdict::kReliefOnItsWay;
    return decision;
  }
  const std::vector<Candidate> order = rank(snapshot, ranking);
  // Kubelet is already freeing such a disk. All that it cannot do in time is stop a runaway.
  if (!is_storage(snapshot.kind) || shortage.trigger != Trigger::kAheadOfKubelet)
    scales.weigh(order, needed, decision);
  if (snapshot.kind != ResourceKind::kMemory) scales.single_out_runaway(order, needed, decision);
  return decision;
}

}  // namespace plimsoll::eviction
