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

bool is_due(const cluster::PodState& pod, const kube::Vpa& vpa, const Drift& drift, bool in_place,
            WallTime now) {
  const bool old = now >= pod.created + kLongLived;
  const bool just_killed =
      pod.oom_after && now < pod.crashed + kRecently && (in_place || *pod.oom_after < vpa.quick_oom);
  const auto is_met = [&drift](const auto& requirement) { return meets(requirement, drift); };
  return (drift.out_of_bounds || (drift.largest >= kWorthwhile && (in_place || old)) ||
          (just_killed && drift.raised.contains("memory"))) &&
         std::ranges::all_of(vpa.requirements, is_met);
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
  return state->ready_since && now >= std::max(state->crashed, last_shortage) + kRecently;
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
  if (vpa.mode != UpdateMode::kInPlace && is_due(*replica.state, vpa, drift, /*in_place=*/false, now))
    need.anew = sizes;
  if (vpa.mode == UpdateMode::kRecreate) return need;
  if (!replica.is_well(now)) sizes = without_cuts(std::move(sizes), pod);
  if (is_due(*replica.state, vpa, sizer.drift(pod, sizes), /*in_place=*/true, now)) need.in_place = sizes;
  return need;
}

}  // namespace plimsoll::aggregator::vpa
