#include "agent/aggregator/vpa/sizer.h"

#include <algorithm>
#include <cmath>

#include "agent/aggregator/vpa/limit_range.h"
#include "agent/kube/annotations.h"
#include "agent/model/quantity.h"
#include "agent/model/text.h"

namespace plimsoll::aggregator::vpa {
namespace {

// Rounding alone can move a request by less than this share.
constexpr double kNoise = 0.01;

}  // namespace

Sizes without_empty(Sizes sizes) {
  std::erase_if(sizes, [](const auto& entry) { return entry.second == Amounts{}; });
  return sizes;
}

Sizer::Sizer(const kube::Vpa& vpa, const cluster::Namespace& space, const std::set<std::string>& owners)
    : vpa_(vpa) {
  for (const auto& [name, bounds] : space.limit_ranges)
    bounds_.insert(bounds_.end(), bounds.begin(), bounds.end());
  for (const auto& [name, scaler] : space.scalers) {
    if (scaler.target != vpa.target && !owners.contains(scaler.target)) continue;
    for (const cluster::Scaler::Metric& metric : scaler.utilisation) holds_.push_back({metric, name});
  }
}

bool Sizer::is_held(const std::string& container, std::string_view resource) const {
  return std::ranges::any_of(holds_, [&](const Hold& hold) {
    return hold.metric.resource == resource &&
           (hold.metric.container.empty() || hold.metric.container == container);
  });
}

Sizes Sizer::recommended(const Pod& pod) const {
  Sizes sizes;
  if (vpa_.mode == kube::UpdateMode::kOff || !pod.pod_level.empty()) return sizes;
  for (const Container& container : pod.containers) {
    const auto advised = vpa_.status.containers.find(container.name);
    if (advised == vpa_.status.containers.end() || container.role == Role::kInit) continue;
    Amounts& amounts = sizes[container.name] =
        vpa_.policy_for(container.name).allowed(advised->second.target);
    for_each_amount([&](const char* name, auto one, auto) {
      if (amounts.*one && ((amounts.*one)->count == 0 || is_held(container.name, name)))
        (amounts.*one).reset();
    });
  }
  return without_empty(std::move(sizes));
}

Sizes Sizer::within_limit_ranges(const Pod& pod, Sizes sizes) const {
  if (bounds_.empty()) return sizes;
  for (const auto& [name, target] : fit(recommendation(sizes), pod, bounds_).containers)
    sizes[name] = {target.cpu, target.memory};
  return without_empty(std::move(sizes));
}

Sizes Sizer::sizes(const Pod& pod) const { return within_limit_ranges(pod, recommended(pod)); }

resize::Recommendation Sizer::recommendation(const Sizes& sizes) const {
  resize::Recommendation made{vpa_.namespace_name, vpa_.name, vpa_.target};
  for (const auto& [name, amounts] : sizes)
    made.containers[name] = {amounts.cpu, amounts.memory, vpa_.policy_for(name).requests_only};
  return made;
}

Pod Sizer::resized(const Pod& pod, const Sizes& sizes) const {
  return pod.with(resize::size_new_pod(recommendation(sizes), pod).resources);
}

std::optional<kube::CpuBoost> Sizer::boost_for(const Container& container) const {
  // Ending the boost of a container that restarts for CPU would start it all over again.
  if (container.role == Role::kInit || container.restarts_for_cpu || is_held(container.name, "cpu"))
    return std::nullopt;
  const auto& own = vpa_.policy_for(container.name).boost;
  return own ? own : vpa_.boost;
}

NewPod Sizer::admit(const Pod& pod) const {
  if (!pod.pod_level.empty()) return {};
  const Sizes resting_sizes = sizes(pod);
  const Pod resting = resized(pod, resting_sizes);
  Sizes boosted = resting_sizes;
  for (const Container& container : resting.containers) {
    const auto boost = boost_for(container);
    const auto& base = container.resources.cpu.request;
    if (boost && base > Millicores{}) boosted[container.name].cpu = *base * boost->factor + boost->extra;
  }
  const Pod admitted = boosted == resting_sizes ? resting : resized(pod, within_limit_ranges(pod, boosted));

  NewPod made;
  std::vector<std::string> boosts;
  for (const Container& container : admitted.containers) {
    if (container.resources != pod.find(container.name)->resources)
      made.resources[container.name] = container.resources;
    const auto& base = resting.find(container.name)->resources.cpu.request;
    if (boost_for(container) && base && container.resources.cpu.request > base) {
      boosts.push_back(fmt::format("{}={}:{}", container.name, to_quantity(*base),
                                   to_quantity(*container.resources.cpu.request)));
    }
  }
  if (!boosts.empty()) made.annotations[kube::kBoostAnnotation] = fmt::to_string(fmt::join(boosts, ","));
  if (!boosted.empty()) made.annotations[kube::kSizedAnnotation] = vpa_.name;
  return made;
}

// A container is boosted for as long as its request is the one that the webhook noted.
Boost Sizer::boost_of(const cluster::PodState& state, WallTime now) const {
  const Pod& pod = state.blueprint->pod;
  const auto noted = parse_pairs(pod.annotated(kube::kBoostAnnotation).value_or(""), '=');
  Boost boost;
  if (!noted.ok()) return boost;
  for (const auto& [name, text] : *noted) {
    const Container* container = pod.find(name);
    const std::size_t colon = text.find(':');
    const auto base = parse_millicores(text.substr(0, colon));
    const auto boosted = parse_millicores(text.substr(colon + 1));
    if (container == nullptr || !base.ok() || !boosted.ok() || container->resources.cpu.request != *boosted)
      continue;
    const Duration duration = boost_for(*container).value_or(kube::CpuBoost{}).duration;
    if (!state.ready_since || (duration > 0s && now < *state.ready_since + duration)) {
      boost.running.insert(name);
      continue;
    }
    const bool follows_advice = vpa_.mode != kube::UpdateMode::kInitial;
    const Millicores resting = follows_advice ? sizes(pod)[name].cpu.value_or(*base) : *base;
    if (resting < *boosted) boost.over[name].cpu = resting;
  }
  return boost;
}

Drift Sizer::drift(const Pod& pod, const Sizes& sizes) const {
  Drift drift;
  const Pod after = resized(pod, sizes);
  for (const auto& entry : sizes) {
    const std::string& container = entry.first;
    const kube::ContainerRecommendation& advised = vpa_.status.containers.at(container);
    const Amounts lower = vpa_.policy_for(container).allowed(advised.lower);
    const Amounts upper = vpa_.policy_for(container).allowed(advised.upper);
    for_each_amount([&](const char* name, auto one, auto resource) {
      const auto& now = (pod.find(container)->resources.*resource).request;
      const auto& wanted = (after.find(container)->resources.*resource).request;
      if (!(entry.second.*one) || wanted == now) return;
      const bool missing = !now || now->count == 0;
      const double change = missing ? 1 : std::abs(*wanted / *now - 1);
      if (change < kNoise) return;
      (wanted > now ? drift.raised : drift.lowered).insert(name);
      drift.largest = std::max(drift.largest, change);
      // With no bound on that side, the target is the bound.
      const bool outside = wanted > now ? !(lower.*one) || now < lower.*one : now > upper.*one;
      drift.out_of_bounds = drift.out_of_bounds || missing || outside;
    });
  }
  return drift;
}

void Sizer::explain(const Pod& pod, bool starved, std::vector<Remark>& remarks) const {
  if (!holds_.empty()) {
    std::set<std::string> held;
    for (const auto& [metric, scaler] : holds_) {
      held.insert(fmt::format("{}{} is left alone, because {} scales on its utilisation.", metric.resource,
                              metric.container.empty() ? "" : " of container " + metric.container, scaler));
    }
    add_remark(remarks, remark::kLeftToHpa, fmt::to_string(fmt::join(held, " ")));
  }
  if (!pod.pod_level.empty())
    add_remark(remarks, remark::kUnsupported, "A pod with pod-level resources is not resized.");
  Sizes unfitted = recommended(pod);
  Sizes fitted = within_limit_ranges(pod, unfitted);
  std::vector<std::string> caps;
  for (const auto& entry : vpa_.status.containers) {
    const std::string& container = entry.first;
    const kube::ContainerPolicy& policy = vpa_.policy_for(container);
    for_each_amount([&](const char* name, auto one, auto resource) {
      const auto needed = std::max(policy.controlled(entry.second.target).*one,
                                   policy.controlled(entry.second.uncapped).*one);
      if (!needed || pod.find(container) == nullptr) return;
      const auto& limit = (pod.find(container)->resources.*resource).limit;
      std::string cap;
      if (fitted[container].*one < unfitted[container].*one) {
        cap = "A LimitRange";
      } else if (policy.most.*one && policy.most.*one < needed) {
        cap = "maxAllowed, at " + to_quantity(*(policy.most.*one)) + ",";
      } else if (policy.requests_only && limit && limit < needed) {
        cap = "Its limit, which RequestsOnly leaves at " + to_quantity(*limit) + ",";
      }
      if (cap.empty()) return;
      const bool kills = starved && name == std::string_view("memory");
      caps.push_back(fmt::format("{} holds the {} of container {} under the {} that it needs{}.", cap, name,
                                 container, to_quantity(*needed),
                                 kills ? ", and is why it is OOM-killed" : ""));
    });
  }
  if (!caps.empty()) add_remark(remarks, remark::kCapped, fmt::to_string(fmt::join(caps, " ")));
}

NewPod size_at_creation(const cluster::Blueprint& pod, const cluster::State& state, bool adopt_all,
                        WallTime now) {
  const cluster::Namespace& space = state.in(pod.pod.namespace_name);
  const Claims claims(space, adopt_all);
  const kube::Vpa* vpa = claims.governor(claims.on(pod));
  if (vpa == nullptr || !stance_on(*vpa, state, adopt_all, now).applying) return {};
  const std::vector<std::string> owners = cluster::lineage(space, pod);
  return Sizer(*vpa, space, {owners.begin(), owners.end()}).admit(pod.pod);
}

}  // namespace plimsoll::aggregator::vpa
