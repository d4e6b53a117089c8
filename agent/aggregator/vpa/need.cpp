#include "agent/aggregator/vpa/need.h"

#include <algorithm>

namespace plimsoll::aggregator::vpa {
namespace {

using kube::UpdateMode;

// A pod that is within bounds is recreated only once it is this old.
constexpr Duration kLongLived = 12h;
constexpr Duration kRecently = 10min;

bool meets(const kube::EvictionRequirement& requirement, const Drift& drift) {
  const std::set<std::string>& moved = requirement.target_higher ? drift.raised : drift.lowered;
  return std::ranges::any_of(requirement.resources,
                             [&moved](const auto& name) { return moved.contains(name); });
}

bool is_worthwhile(const cluster::PodState& pod, const kube::Vpa& vpa, const Drift& drift, bool disrupts,
                   WallTime now) {
  const bool old = now >= pod.created + kLongLived;
  const bool just_killed =
      pod.oom_after && now < pod.crashed + kRecently && (!disrupts || *pod.oom_after < vpa.quick_oom);
  return drift.out_of_bounds || (drift.largest >= kWorthwhile && (!disrupts || old)) ||
         (just_killed && drift.raised.contains("memory"));
}

bool is_due(const cluster::PodState& pod, const kube::Vpa& vpa, const Drift& drift, bool disrupts,
            WallTime now) {
  const auto is_met = [&drift](const auto& requirement) { return meets(requirement, drift); };
  return is_worthwhile(pod, vpa, drift, disrupts, now) && std::ranges::all_of(vpa.requirements, is_met);
}

// A change that restarts a container must be worth that by itself.
Sizes without_idle_restarts(Sizes sizes, const Replica& replica, const kube::Vpa& vpa, const Sizer& sizer,
                            WallTime now) {
  for (auto& entry : sizes) {
    const auto is_idle = [&](const Amounts& alone) {
      return !is_worthwhile(*replica.state, vpa, sizer.drift(replica.pod(), {{entry.first, alone}}),
                            /*disrupts=*/true, now);
    };
    const Container& container = *replica.pod().find(entry.first);
    if (container.restarts_for_cpu && is_idle({.cpu = entry.second.cpu})) entry.second.cpu.reset();
    if (container.restarts_for_memory && is_idle({.memory = entry.second.memory}))
      entry.second.memory.reset();
  }
  return without_empty(std::move(sizes));
}

Sizes without_cuts(Sizes sizes, const Pod& pod) {
  for (auto& entry : sizes) {
    for_each_amount([&](const char*, auto one, auto resource) {
      if (entry.second.*one < (pod.find(entry.first)->resources.*resource).request)
        (entry.second.*one).reset();
    });
  }
  return without_empty(std::move(sizes));
}

}  // namespace

bool Replica::is_well(WallTime now) const {
  return state->ready_since && throttled < kStarved &&
         now >= std::max(state->crashed, last_shortage) + kRecently;
}

Need need_of(const Replica& replica, const kube::Vpa& vpa, const Sizer& sizer, WallTime now) {
  const Pod& pod = replica.pod();
  const Boost boost = sizer.boost_of(*replica.state, now);
  Need need{.replica = &replica,
            .in_place = boost.over,
            .ends_boost = !boost.over.empty(),
            .boost_runs_out = !boost.running.empty() && replica.state->ready_since};
  if (need.ends_boost || vpa.mode == UpdateMode::kInitial) return need;

  Sizes sizes = sizer.sizes(pod);
  for (const std::string& container : boost.running) sizes[container].cpu.reset();
  sizes = without_empty(std::move(sizes));
  const Drift drift = sizer.drift(pod, sizes);
  if (drift.largest == 0) return need;
  need.raises = !drift.raised.empty();
  need.cure = need.raises && !replica.is_well(now);
  need.largest_change = drift.largest;
  if (vpa.mode != UpdateMode::kInPlace && is_due(*replica.state, vpa, drift, /*disrupts=*/true, now))
    need.anew = sizes;
  if (vpa.mode == UpdateMode::kRecreate) return need;
  if (!replica.is_well(now)) sizes = without_cuts(std::move(sizes), pod);
  sizes = without_idle_restarts(std::move(sizes), replica, vpa, sizer, now);
  if (is_due(*replica.state, vpa, sizer.drift(pod, sizes), /*disrupts=*/false, now)) need.in_place = sizes;
  return need;
}

}  // namespace plimsoll::aggregator::vpa
