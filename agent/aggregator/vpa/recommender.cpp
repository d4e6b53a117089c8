#include "agent/aggregator/vpa/recommender.h"

#include <algorithm>

namespace plimsoll::aggregator::vpa {
namespace {

// What a node has left after its DaemonSets, roughly.
constexpr double kUsableShare = 0.9;

// A limit keeps its ratio to the request, so this is the request that carries it to `limit`.
template <class AmountType>
AmountType request_for(AmountType limit, const Allowance<AmountType>& owners) {
  if (!owners.limit) return {};
  return owners.request > AmountType{} ? limit * (*owners.request / *owners.limit) : limit;
}

// A request under `least` by less than the factor `slack` is no reason to disturb a pod.
template <class AmountType>
void keep_above(AmountType least, double slack, std::optional<recommend::Range<AmountType>>& range) {
  if (!range) return;
  auto& [lower, target, upper] = *range;
  target = std::max(target, least);
  lower = std::max(lower, least * (1 / slack));
  upper = std::max(upper, target);
}

recommend::Advice safe_advice(const Evidence& evidence, bool limits_follow, double probation_days) {
  const auto& [container, owners, inherited, given] = evidence;
  recommend::Advice advice = recommend::respecting(owners, given, probation_days);
  if (limits_follow && given.memory_limit)
    keep_above(request_for(*advice.memory_limit, owners.memory), 1.2, advice.memory);
  // A CPU limit only slows a pod, so for its sake a request stays up, but is not raised.
  if (limits_follow && given.cpu_limit && owners.cpu.request)
    keep_above(std::min(request_for(*advice.cpu_limit, owners.cpu), *owners.cpu.request), 2, advice.cpu);
  if (advice.days < probation_days) {
    keep_above(inherited.memory.value_or(Bytes{}), 1.2, advice.memory);
    keep_above(inherited.cpu.value_or(Millicores{}), 2, advice.cpu);
  }
  return advice;
}

template <class AmountType>
void raise_to(kube::ContainerRecommendation& so_far, std::optional<AmountType> Amounts::* one,
              const std::optional<recommend::Range<AmountType>>& range) {
  if (!range) return;
  so_far.lower.*one = std::max(so_far.lower.*one, std::optional(range->lower));
  so_far.target.*one = std::max(so_far.target.*one, std::optional(range->target));
  so_far.upper.*one = std::max(so_far.upper.*one, std::optional(range->upper));
}

}  // namespace

kube::VpaStatus recommend_for(const kube::Vpa& vpa, const std::vector<Evidence>& evidence,
                              const Amounts& largest_node, double probation_days) {
  kube::VpaStatus status;
  std::map<std::string, kube::ContainerPolicy> ceilings;
  bool on_probation = false;
  for (const Evidence& one : evidence) {
    const kube::ContainerPolicy& policy = vpa.policy_for(one.container);
    const recommend::Advice advice = safe_advice(one, !policy.requests_only, probation_days);
    raise_to(status.containers[one.container], &Amounts::cpu, advice.cpu);
    raise_to(status.containers[one.container], &Amounts::memory, advice.memory);
    on_probation = on_probation || (advice.days < probation_days && !policy.off);
    for_each_amount([&](const char*, auto amount, auto resource) {
      auto& most = ceilings[one.container].most.*amount;
      if (largest_node.*amount)
        most = std::max(
            {most, (one.resources.*resource).request, std::optional(*(largest_node.*amount) * kUsableShare)});
    });
  }
  for (auto& entry : status.containers) {
    const kube::ContainerPolicy& policy = vpa.policy_for(entry.first);
    const auto capped = [&](const Amounts& amounts) {
      return policy.allowed(ceilings[entry.first].allowed(amounts));
    };
    const auto [target, lower, upper, unused] = entry.second;
    entry.second = {capped(target), capped(lower), capped(upper), policy.controlled(target)};
    if (capped(target) != policy.allowed(target))
      status.conditions[remark::kCapped].message =
          fmt::format("Container {} needs more than any node has.", entry.first);
  }
  std::erase_if(status.containers, [](const auto& entry) { return entry.second.target == Amounts{}; });

  const bool provided = !status.containers.empty();
  status.conditions[kProvided] = {provided, provided ? "" : "No use has been reported yet."};
  if (provided && on_probation) {
    status.conditions["LowConfidence"].message =
        fmt::format("With less than {:g} days of history, nothing is advised below the owner's own figures.",
                    probation_days);
  }
  return status;
}

kube::VpaStatus with_remarks(kube::VpaStatus status, const std::vector<Remark>& remarks,
                             const kube::VpaStatus& present, WallTime now) {
  for (const auto& [reason, message] : remarks) status.conditions[reason].message = message;
  for (auto& [type, condition] : status.conditions) {
    const auto before = present.conditions.find(type);
    const bool unchanged = before != present.conditions.end() && before->second.holds == condition.holds;
    condition.since = unchanged ? before->second.since : std::chrono::floor<std::chrono::seconds>(now);
  }
  return status;
}

}  // namespace plimsoll::aggregator::vpa
