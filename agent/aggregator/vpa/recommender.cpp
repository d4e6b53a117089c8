#include "agent/aggregator/vpa/recommender.h"

#include <algorithm>

namespace plimsoll::aggregator::vpa {
namespace {

// A limit keeps its ratio to the request, so the request must be high enough to carry it over the peaks.
template <class AmountType>
void make_room_for_peaks(const Allowance<AmountType>& owners, std::optional<AmountType> least_limit,
                         std::optional<recommend::Range<AmountType>>& range) {
  if (!range || !least_limit || !owners.limit) return;
  const double share = owners.request > AmountType{} ? *owners.request / *owners.limit : 1;
  const AmountType least = *least_limit * share;
  auto& [lower, target, upper] = *range;
  target = std::max(target, least);
  lower = std::max(lower, least * 0.95);
  upper = std::max(upper, target);
}

template <class AmountType>
void raise_to(kube::ContainerRecommendation& so_far, std::optional<AmountType> Amounts::*one,
              const std::optional<recommend::Range<AmountType>>& range) {
  if (!range) return;
  so_far.lower.*one = std::max(so_far.lower.*one, std::optional(range->lower));
  so_far.target.*one = std::max(so_far.target.*one, std::optional(range->target));
  so_far.upper.*one = std::max(so_far.upper.*one, std::optional(range->upper));
}

}  // namespace

kube::VpaStatus recommend_for(const kube::Vpa& vpa, const std::vector<Evidence>& evidence,
                              double probation_days) {
  kube::VpaStatus status;
  bool on_probation = false;
  for (const auto& [container, owners, given] : evidence) {
    recommend::Advice advice = given;
    if (!vpa.policy_for(container).requests_only) {
      make_room_for_peaks(owners.cpu, advice.cpu_limit, advice.cpu);
      make_room_for_peaks(owners.memory, advice.memory_limit, advice.memory);
    }
    advice = recommend::respecting(owners, advice, probation_days);
    raise_to(status.containers[container], &Amounts::cpu, advice.cpu);
    raise_to(status.containers[container], &Amounts::memory, advice.memory);
    on_probation = on_probation || (advice.days < probation_days && !vpa.policy_for(container).off);
  }
  for (auto& [name, container] : status.containers) {
    const kube::ContainerPolicy& policy = vpa.policy_for(name);
    container = {policy.allowed(container.target), policy.allowed(container.lower),
                 policy.allowed(container.upper), policy.controlled(container.target)};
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
