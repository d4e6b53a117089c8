#include "tests/simulation/policy/oracle.h"

#include "tests/simulation/simulation.h"

namespace plimsoll::simulation {
namespace {

using enum Rules::Line;

bool may_go(const PodFacts& pod) { return !pod.is_protected && !pod.evicted_at; }

}  // namespace

bool EvictionOracle::is_short(const NodeFacts& node) const {
  const auto runs_out_within = [&](int seconds) { return node.growth * seconds > available_; };
  const Duration lasted = low_since_ ? node.time - *low_since_ : -1s;
  if (rules_.type != kKubelets) return lasted >= rules_.soft_grace;
  if (is_storage(rules_.kind)) return available_ < rules_.line / 4 && runs_out_within(12);
  const bool few_pids = rules_.kind == ResourceKind::kPids && available_ < 32;
  return (lasted >= 1s && runs_out_within(12)) ||
         (available_ < rules_.floor && (runs_out_within(60) || node.thrashing || few_pids));
}

int EvictionOracle::class_of(const PodFacts& pod) const {
  if (rules_.kind != ResourceKind::kMemory || pod.qos == Qos::kBestEffort) return 0;
  return pod.qos == Qos::kGuaranteed ? 2 : pod.held > pod.request ? 0 : 1;
}

std::int64_t EvictionOracle::growth_ahead(const PodFacts& pod) const {
  if (!pod.measured || class_of(pod) > 0) return 0;
  return std::min(pod.growth * 10, pod.limit ? *pod.limit - pod.held : pod.growth * 10);
}

std::int64_t EvictionOracle::relief_from(const PodFacts& pod) const {
  const std::int64_t relief = pod.measured ? pod.held + growth_ahead(pod) : 0;
  const std::int64_t trifle =
      std::max<std::int64_t>(rules_.line / 100, rules_.kind == ResourceKind::kDisk ? 1 << 20 : 100);
  return is_storage(rules_.kind) && relief < trifle ? 0 : relief;
}

std::int64_t EvictionOracle::most_needed(const NodeFacts& node) const {
  std::int64_t need = std::max(rules_.line, rules_.floor) + rules_.minimum_reclaim - available_;
  std::int64_t growth = node.outside_growth;
  std::int64_t on_its_way = 0;
  for (const PodFacts& pod : node.pods) {
    if (may_go(pod)) need += growth_ahead(pod);
    if (!pod.evicted_at) growth += pod.growth;
    if (pod.measured && pod.evicted_at && node.time - *pod.evicted_at < 30s) on_its_way += pod.held;
  }
  const bool cannot_wait = (is_storage(rules_.kind) || available_ < rules_.floor) && growth * 3 > available_;
  return cannot_wait ? need : need - on_its_way;
}

// The two ways in which one pod goes although that is no cure.
bool EvictionOracle::may_go_alone(const NodeFacts& node, const PodFacts& victim) const {
  const bool is_fastest = std::ranges::none_of(
      node.pods, [&victim](const PodFacts& pod) { return may_go(pod) && pod.growth > victim.growth; });
  if (rules_.kind != ResourceKind::kMemory && victim.growth > 0 && is_fastest) return true;
  const bool one_just_went = std::ranges::any_of(
      node.pods, [&node](const PodFacts& pod) { return pod.evicted_at && node.time - *pod.evicted_at < 1s; });
  std::int64_t within_reach = -10 * node.outside_growth;
  for (const PodFacts& pod : node.pods)
    within_reach += may_go(pod) ? relief_from(pod) : pod.evicted_at ? 0 : -growth_ahead(pod);
  return available_ < rules_.floor && !one_just_went && within_reach < most_needed(node);
}

void EvictionOracle::judge_cure(const NodeFacts& node, const std::vector<std::size_t>& victims) const {
  expect(node.ready, invariant::kNeedless, "the disk was being measured or cleared");
  expect(!is_storage(rules_.kind) || rules_.type != kKubelets, invariant::kNeedless,
         "at kubelet's line for a disk, only a runaway goes");
  const std::int64_t need = most_needed(node);
  std::int64_t freed = 0;
  for (const std::size_t index : victims) freed += relief_from(node.pods[index]);
  for (const std::size_t index : victims) {
    const PodFacts& victim = node.pods[index];
    expect(relief_from(victim) > 0 && freed - relief_from(victim) < need, invariant::kNeedless,
           "{} gives {}, and the others give {} of a need of {}", victim.name, relief_from(victim),
           freed - relief_from(victim), need);
    std::int64_t from_lesser = 0;
    for (const PodFacts& pod : node.pods) {
      if (may_go(pod) &&
          std::pair(class_of(pod), pod.priority) < std::pair(class_of(victim), victim.priority))
        from_lesser += relief_from(pod);
    }
    expect(rules_.kubelet_ranking || from_lesser < need, invariant::kNeedless,
           "pods less important than {} give {} of a need of {}", victim.name, from_lesser, need);
  }
}

// Only the plain case, so that a policy that never evicts cannot pass.
void EvictionOracle::judge_inaction(const NodeFacts& node) const {
  if (rules_.type != kHard || available_ >= rules_.line || !node.ready || node.outside_growth > 0) return;
  std::int64_t within_reach = 0;
  for (const PodFacts& pod : node.pods) {
    if (pod.growth > 0 || pod.evicted_at) return;
    if (may_go(pod)) within_reach += relief_from(pod);
  }
  expect(available_ + within_reach < rules_.line, invariant::kCured,
         "{} is available, and pods could give {}", available_, within_reach);
}

void EvictionOracle::judge(const NodeFacts& node, const std::vector<std::size_t>& victims) {
  available_ = node.available - (node.thrashing && node.growth > 0 ? node.active_cache : 0);
  if (available_ >= rules_.line + rules_.minimum_reclaim) low_since_.reset();
  if (available_ < rules_.line && !low_since_) low_since_ = node.time;
  for (const PodFacts& pod : node.pods) {
    expect(pod.growth <= pod.highest_true_growth, invariant::kNeedless,
           "{} is blamed for growth of {}, not {}", pod.name, pod.growth, pod.highest_true_growth);
  }
  if (victims.empty()) return judge_inaction(node);

  for (const std::size_t index : victims) {
    const PodFacts& victim = node.pods.at(index);
    expect(!victim.is_protected, invariant::kProtected, "{}", victim.name);
    expect(!victim.evicted_at && std::ranges::count(victims, index) == 1, invariant::kNeedless,
           "{} is evicted twice", victim.name);
  }
  expect(is_short(node), invariant::kShortage, "{} is available, with a line of {} and growth of {}",
         available_, rules_.line, node.growth);
  expect(most_needed(node) > 0, invariant::kNeedless, "enough relief was on its way");
  if (victims.size() > 1 || !may_go_alone(node, node.pods[victims.front()])) judge_cure(node, victims);
}

void EvictionOracle::note_eviction(Time time) {
  evictions_.push_back(time);
  const auto recent =
      std::ranges::count_if(evictions_, [&](Time then) { return time - then < rules_.period; });
  expect(recent <= rules_.most_evictions, invariant::kCap, "{} in one period", recent);
}

}  // namespace plimsoll::simulation
