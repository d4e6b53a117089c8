#include "agent/aggregator/vpa/limit_range.h"

#include <algorithm>
#include <cmath>

namespace plimsoll::aggregator::vpa {
namespace {

// Fits one resource.
template <class AmountType>
struct Fitter {
  const char* name;
  std::optional<AmountType> Amounts::* bound;
  std::optional<AmountType> resize::Target::* target;
  Allowance<AmountType> Resources::* resource;
  const Pod& pod;
  resize::Recommendation& wanted;

  void fit(std::span<const cluster::Bounds> all) {
    for (const cluster::Bounds& bounds : all) {
      if (!bounds.whole_pod) fit_containers(bounds);
    }
    for (const cluster::Bounds& bounds : all) {
      if (bounds.whole_pod && bounds.most.*bound) share_out(*(bounds.most.*bound));
    }
    const Pod after = resized();
    if (std::ranges::all_of(all, [&](const cluster::Bounds& bounds) { return admits(bounds, after); }))
      return;
    for (auto& entry : wanted.containers) (entry.second.*target).reset();
  }

  Pod resized() const { return pod.with(resize::size_new_pod(wanted, pod).resources); }

  std::optional<AmountType>* target_of(const Container& container) const {
    const auto found = wanted.containers.find(container.name);
    return found != wanted.containers.end() && found->second.*target ? &(found->second.*target) : nullptr;
  }

  bool limit_follows(const Container& container) const {
    return (container.resources.*resource).limit && !wanted.containers.at(container.name).requests_only;
  }

  void fit_containers(const cluster::Bounds& bounds) {
    for (const Container& container : pod.containers) {
      std::optional<AmountType>* amount = target_of(container);
      if (amount == nullptr) continue;
      const auto& [request, limit] = container.resources.*resource;
      *amount = std::max(*amount, bounds.least.*bound);
      if (limit && !limit_follows(container) && bounds.most_ratio.contains(name)) {
        const double least = std::ceil(limit->real() / bounds.most_ratio.at(name));
        *amount = std::max(**amount, AmountType{static_cast<std::int64_t>(least)});
      }
      if (const auto& most = bounds.most.*bound) {
        const bool scales = limit_follows(container) && request > AmountType{};
        *amount = std::min(**amount, scales ? *most * (*request / *limit) : *most);
      }
    }
  }

  // Scales the targets down alike, until the pod's limits add up to no more than `most`.
  void share_out(AmountType most) {
    AmountType fixed;
    AmountType flexible;
    const Pod after = resized();
    for (const Container& container : after.containers) {
      if (container.role == Role::kInit) continue;
      const auto& [request, limit] = container.resources.*resource;
      const bool moves = target_of(container) != nullptr && (!limit || limit_follows(container));
      (moves ? flexible : fixed) += limit.value_or(request.value_or(AmountType{}));
    }
    if (fixed + flexible <= most || fixed >= most) return;
    for (const Container& container : pod.containers) {
      std::optional<AmountType>* amount = target_of(container);
      if (amount != nullptr && (!(container.resources.*resource).limit || limit_follows(container)))
        *amount = std::max(**amount * ((most - fixed) / flexible), AmountType{1});
    }
  }

  bool admits(const cluster::Bounds& bounds, const Allowance<AmountType>& allowance) const {
    const auto& [request, limit] = allowance;
    const auto ratio = bounds.most_ratio.find(name);
    if (ratio != bounds.most_ratio.end() && limit && request && *limit / *request > ratio->second)
      return false;
    return request >= bounds.least.*bound &&
           (!(bounds.most.*bound) || std::max(request, limit) <= bounds.most.*bound);
  }

  bool admits(const cluster::Bounds& bounds, const Pod& after) const {
    if (bounds.whole_pod) return admits(bounds, total_resources(after).*resource);
    return std::ranges::all_of(after.containers, [&](const Container& container) {
      return target_of(container) == nullptr || admits(bounds, container.resources.*resource);
    });
  }
};

}  // namespace

resize::Recommendation fit(resize::Recommendation wanted, const Pod& pod,
                           std::span<const cluster::Bounds> all) {
  Fitter<Millicores>{"cpu", &Amounts::cpu, &resize::Target::cpu, &Resources::cpu, pod, wanted}.fit(all);
  Fitter<Bytes>{"memory", &Amounts::memory, &resize::Target::memory, &Resources::memory, pod, wanted}.fit(
      all);
  return wanted;
}

}  // namespace plimsoll::aggregator::vpa
