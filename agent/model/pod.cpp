#include "agent/model/pod.h"

#include <algorithm>

namespace plimsoll {
namespace {

// Sidecars run beside every later init container and beside the main ones.
template <class AmountType, class Getter>
AmountType peak_over_lifetime(const Pod& pod, Getter amount_of) {
  AmountType running;
  AmountType init_peak;
  for (const Container& container : pod.containers) {
    const AmountType amount = amount_of(container).value_or(AmountType{});
    if (container.role == Role::kInit) {
      init_peak = std::max(init_peak, running + amount);
    } else {
      running += amount;
    }
  }
  return std::max(running, init_peak);
}

template <class AmountType>
Allowance<AmountType> total_of(const Pod& pod, Allowance<AmountType> Resources::* resource,
                               AmountType overhead) {
  const auto request_of = [resource](const Container& c) { return (c.resources.*resource).request; };
  const auto limit_of = [resource](const Container& c) { return (c.resources.*resource).limit; };
  const auto is_limited = [&](const Container& c) { return limit_of(c) > AmountType{}; };
  Allowance<AmountType> total{.request = peak_over_lifetime<AmountType>(pod, request_of)};
  if (!pod.containers.empty() && std::ranges::all_of(pod.containers, is_limited)) {
    total.limit = peak_over_lifetime<AmountType>(pod, limit_of);
  }
  total = total.overlaid(pod.pod_level.*resource);
  *total.request += overhead;
  if (total.limit) *total.limit += overhead;
  return total;
}

}  // namespace

const Container* Pod::find(std::string_view container_name) const {
  const auto found = std::ranges::find(containers, container_name, &Container::name);
  return found == containers.end() ? nullptr : &*found;
}

std::optional<std::string> Pod::annotated(const char* key) const {
  const auto found = annotations.find(key);
  return found == annotations.end() ? std::nullopt : std::optional(found->second);
}

Pod Pod::with(const ResourcesByContainer& changes) const {
  Pod changed = *this;
  for (Container& container : changed.containers) {
    if (const auto change = changes.find(container.name); change != changes.end()) {
      container.resources = container.resources.overlaid(change->second);
    }
  }
  return changed;
}

std::string_view name_of(Qos qos) {
  switch (qos) {
    case Qos::kBestEffort:
      return "BestEffort";
    case Qos::kBurstable:
      return "Burstable";
    case Qos::kGuaranteed:
      return "Guaranteed";
  }
  return {};
}

Qos derive_qos(const Pod& pod) {
  bool any_set = false;
  bool all_pinned = true;
  const auto judge = [&](const Resources& resources) {
    for_each_resource([&](const char*, auto resource) {
      const auto& [request, limit] = resources.*resource;
      const bool limited = limit && limit->count > 0;
      any_set = any_set || limited || (request && request->count > 0);
      all_pinned = all_pinned && limited && request == limit;
    });
  };
  if (pod.pod_level.empty()) {
    for (const Container& container : pod.containers) judge(container.resources);
  } else {
    judge(pod.pod_level);
  }
  if (!any_set) return Qos::kBestEffort;
  return all_pinned ? Qos::kGuaranteed : Qos::kBurstable;
}

Resources total_resources(const Pod& pod) {
  return {.cpu = total_of(pod, &Resources::cpu, pod.cpu_overhead),
          .memory = total_of(pod, &Resources::memory, pod.memory_overhead)};
}

}  // namespace plimsoll
