#include "agent/resize/plan.h"

#include <algorithm>

#include "agent/model/quantity.h"
#include "agent/model/text.h"
#include "agent/resize/refusal.h"

namespace plimsoll::resize {
namespace {

Status check_values(const std::string& container, const Resources& wish, const Resources& after) {
  Status status;
  for_each_resource([&](const char* name, auto resource) {
    const auto& [request, limit] = after.*resource;
    for (const auto& wished : {(wish.*resource).request, (wish.*resource).limit}) {
      if (wished && wished->count <= 0) {
        status.Update(refuse(reason::kInvalid, "a resize cannot set {} to zero, as asked for container {}",
                             name, container));
      }
    }
    if (request && limit && *request > *limit) {
      status.Update(refuse(reason::kInvalid,
                           "the {} request of container {} would be {}, above its limit of {}", name,
                           container, to_quantity(*request), to_quantity(*limit)));
    }
  });
  return status;
}

Status check_qos(const Pod& before, const Pod& after) {
  const bool kept = before.qos != Qos::kBestEffort && derive_qos(after) == derive_qos(before);
  if (kept) return absl::OkStatus();
  switch (before.qos) {
    case Qos::kBestEffort:
      return refuse(reason::kQosChange,
                    "the pod is BestEffort, and any request or limit would change its QoS class");
    case Qos::kBurstable:
      return refuse(reason::kQosChange,
                    "the pod is Burstable, and would become Guaranteed; keep a request under its limit");
    case Qos::kGuaranteed:
      return refuse(reason::kQosChange,
                    "the pod is Guaranteed, so each request must equal its limit; change both");
  }
  return absl::OkStatus();
}

// Kubelet would mark these Infeasible.
Status check_node_policies(const Pod& pod, const Container& container, const Resources& changed,
                           const NodeFacts& node) {
  const bool memory_changes = changed.memory != Allowance<Bytes>{};
  if (pod.qos == Qos::kGuaranteed && node.static_cpu_manager && changed.cpu != Allowance<Millicores>{}) {
    return refuse(reason::kStaticPolicy,
                  "kubelet's static CPU manager does not resize the CPU of Guaranteed pods");
  }
  if (pod.qos == Qos::kGuaranteed && node.static_memory_manager && memory_changes) {
    return refuse(reason::kStaticPolicy,
                  "kubelet's static memory manager does not resize the memory of Guaranteed pods");
  }
  if (pod.qos == Qos::kBurstable && node.limited_swap && changed.memory.request &&
      !container.restarts_for_memory) {
    return refuse(reason::kInfeasible,
                  "kubelet does not change the memory request of a container that may swap");
  }
  return absl::OkStatus();
}

template <class AmountType>
Status check_room(const char* name, AmountType more, std::optional<AmountType> spare) {
  if (more.count <= 0 || !spare || more <= *spare) return absl::OkStatus();
  return refuse(reason::kNoRoom, "the pod would request {} more {}, and the node has {} unrequested",
                to_quantity(more), name, to_quantity(spare->at_least_zero()));
}

Result<const Container*> resizable_container(const Pod& pod, const std::string& name) {
  const Container* container = pod.find(name);
  if (container == nullptr)
    return refuse(reason::kInvalid, "pod {} has no container {}", pod.full_name(), in_quotes(name));
  if (container->role == Role::kInit) {
    return refuse(reason::kUnsupported,
                  "{} is an init container; only main containers and sidecars can be resized", name);
  }
  return container;
}

}  // namespace

Result<Plan> plan_resize(const Pod& pod, const ResourcesByContainer& wish, const Peaks& peaks,
                         const NodeFacts& node, bool allow_restart) {
  if (pod.is_static) return refuse(reason::kUnsupported, "a static pod cannot be resized in place");
  if (pod.finished) return refuse(reason::kUnsupported, "the pod has finished");
  if (!pod.pod_level.empty())
    return refuse(reason::kUnsupported, "a pod with pod-level resources cannot be resized");

  Plan plan;
  for (const auto& [name, wished] : wish) {
    ASSIGN_OR_RETURN(const Container* container, resizable_container(pod, name));
    const Resources after = container->resources.overlaid(wished);
    if (after == container->resources) continue;
    plan.from[name] = container->resources;
    plan.to[name] = after;
  }
  if (plan.to.empty()) return plan;

  const Pod resized = pod.with(plan.to);
  RETURN_IF_ERROR(check_qos(pod, resized));
  for (const auto& [name, after] : plan.to) {
    const Container& container = *pod.find(name);
    const Resources changed = after.changed_from(container.resources);
    RETURN_IF_ERROR(check_values(name, changed, after));
    RETURN_IF_ERROR(check_node_policies(pod, container, changed, node));
    if ((container.restarts_for_cpu && changed.cpu != Allowance<Millicores>{}) ||
        (container.restarts_for_memory && changed.memory != Allowance<Bytes>{})) {
      if (!allow_restart) {
        return refuse(reason::kRestartRequired,
                      "the resizePolicy of container {} restarts it for this change", name);
      }
      plan.restarts = true;
    }
    const auto& old_limit = container.resources.memory.limit;
    if (changed.memory.limit && (!old_limit || changed.memory.limit < old_limit) && peaks.contains(name)) {
      RETURN_IF_ERROR(check_shrink(name, peaks.at(name), *changed.memory.limit));
    }
  }
  const Resources before = total_resources(pod);
  const Resources after = total_resources(resized);
  RETURN_IF_ERROR(check_room("cpu", *after.cpu.request - *before.cpu.request, node.spare_cpu));
  RETURN_IF_ERROR(check_room("memory", *after.memory.request - *before.memory.request, node.spare_memory));
  return plan;
}

Bytes lowest_safe_limit(Bytes peak) { return (peak + std::max(peak / 10, 16_MiB)).rounded_up(1_MiB); }

Status check_shrink(const std::string& container, std::optional<Bytes> peak, Bytes limit) {
  if (!peak) return refuse(reason::kUnavailable, "the memory use of container {} cannot be read", container);
  if (limit >= lowest_safe_limit(*peak)) return absl::OkStatus();
  return refuse(
      reason::kBelowUsage,
      "container {} recently held {} that cannot be reclaimed, so a limit of {} could kill it; the lowest "
      "safe limit is {}",
      container, approximately(*peak), to_quantity(limit), to_quantity(lowest_safe_limit(*peak)));
}

Bytes next_step_down(Bytes limit, Bytes target) { return std::max(target, (limit / 2).rounded_up(1_MiB)); }

ResourcesByContainer decreases_of(const Plan& plan) {
  ResourcesByContainer lower = plan.to;
  for (auto& [name, resources] : lower) {
    const Resources& from = plan.from.at(name);
    for_each_resource([&to = resources, &from](const char*, auto resource) {
      (to.*resource).request = std::min((to.*resource).request, (from.*resource).request);
      (to.*resource).limit = std::min((to.*resource).limit, (from.*resource).limit);
    });
  }
  return lower;
}

bool adds_limit(const Plan& plan) {
  return std::ranges::any_of(plan.to, [&plan](const auto& entry) {
    const Resources& from = plan.from.at(entry.first);
    return (entry.second.cpu.limit && !from.cpu.limit) || (entry.second.memory.limit && !from.memory.limit);
  });
}

Plan rebased(Plan plan, const Pod& pod) {
  for (const Container& container : pod.containers) {
    if (!plan.to.contains(container.name)) continue;
    for_each_resource([&](const char*, auto resource) {
      const auto& now = container.resources.*resource;
      auto& from = plan.from.at(container.name).*resource;
      auto& to = plan.to.at(container.name).*resource;
      // A new request is no word on the limit, and a lifted container may already depend on that.
      if (from.request == to.request && now.request < to.limit) from.request = to.request = now.request;
      if (now != from && now != to) from = to = now;
    });
  }
  return plan;
}

std::vector<FieldChange> changes_of(const Plan& plan) {
  std::vector<FieldChange> changes;
  for (const auto& entry : plan.to) {
    const auto add = [&](std::string field, const auto& from, const auto& to) {
      const auto text = [](const auto& amount) { return amount ? to_quantity(*amount) : "none"; };
      if (from != to) changes.push_back({entry.first, std::move(field), text(from), text(to)});
    };
    for_each_resource([&](const char* name, auto resource) {
      const auto& from = plan.from.at(entry.first).*resource;
      add(fmt::format("requests.{}", name), from.request, (entry.second.*resource).request);
      add(fmt::format("limits.{}", name), from.limit, (entry.second.*resource).limit);
    });
  }
  return changes;
}

std::string describe(const Plan& plan) {
  std::string text;
  for (const auto& [container, field, from, to] : changes_of(plan)) {
    text += fmt::format("{}{} {} {} -> {}", text.empty() ? "" : ", ", container, field, from, to);
  }
  return text;
}

}  // namespace plimsoll::resize
