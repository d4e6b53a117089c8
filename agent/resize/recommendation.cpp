#include "agent/resize/recommendation.h"

#include <algorithm>

#include "agent/model/quantity.h"
#include "agent/model/text.h"
#include "agent/resize/refusal.h"

namespace plimsoll::resize {
namespace {

// A VPA targets the top controller, which the pod's own references show only for some kinds.
bool could_target(std::string_view target, std::string_view workload) {
  const std::string_view kind = workload.substr(0, workload.find('/'));
  return kind.empty() || (kind == "Job" && target.starts_with("CronJob/")) ||
         (kind == "ReplicaSet" && !target.starts_with("ReplicaSet/"));
}

// The request becomes the target, and a limit, if there is one, keeps its original ratio.
template <class AmountType>
Allowance<AmountType> scaled(AmountType target, bool requests_only, const Allowance<AmountType>& now,
                             const Allowance<AmountType>& original) {
  if (!now.limit) return {.request = target};
  if (requests_only) return {.request = std::min(target, *now.limit)};
  if (!original.limit || original.request <= AmountType{}) return {target, target};
  const __int128_t limit =
      static_cast<__int128_t>(target.count) * original.limit->count / original.request->count;
  const auto bounded =
      std::clamp<__int128_t>(limit, target.count, static_cast<std::int64_t>(AmountType::kLargest));
  return {target, AmountType{static_cast<std::int64_t>(bounded)}};
}

Resources scaled(const Target& target, const Resources& now, const Resources& original) {
  Resources wished;
  if (target.cpu) wished.cpu = scaled(*target.cpu, target.requests_only, now.cpu, original.cpu);
  if (target.memory)
    wished.memory = scaled(*target.memory, target.requests_only, now.memory, original.memory);
  return wished;
}

void hold_memory_limit(const Pod& pod, const Container& container, const Peaks& peaks, Wish& wish) {
  Allowance<Bytes>& memory = wish.resources[container.name].memory;
  const std::optional<Bytes> limit_now = container.resources.memory.limit;
  if (!memory.limit || memory.limit >= limit_now) return;
  const auto peak = peaks.find(container.name);
  if (pod.annotated(annotation::kShrinkMemoryLimit) != "true") {
    memory.limit = limit_now;
    wish.notes.push_back(
        fmt::format("{} keeps its memory limit of {}, because a live process may have sized its heap from "
                    "it; the annotation "
                    "{}: \"true\" allows a lower one",
                    container.name, to_quantity(*limit_now), annotation::kShrinkMemoryLimit));
  } else if (peak != peaks.end() && peak->second && *memory.limit < lowest_safe_limit(*peak->second)) {
    memory.limit = std::min(*limit_now, lowest_safe_limit(*peak->second));
    wish.notes.push_back(
        fmt::format("the memory limit of {} stops at {}, a margin above its recent peak of {}",
                    container.name, to_quantity(*memory.limit), approximately(*peak->second)));
  }
  if (pod.qos == Qos::kGuaranteed) memory.request = memory.limit;
}

// Leaves the smallest possible gap under one limit.
void keep_burstable(const Pod& pod, Wish& wish) {
  const Pod resized = pod.with(wish.resources);
  if (derive_qos(pod) != Qos::kBurstable || derive_qos(resized) != Qos::kGuaranteed) return;
  for (auto& [name, wished] : wish.resources) {
    const Resources& before = pod.find(name)->resources;
    const Resources& after = resized.find(name)->resources;
    if (before.cpu.request != before.cpu.limit) {
      wished.cpu.request = *after.cpu.limit - 1_mCPU;
    } else if (before.memory.request != before.memory.limit) {
      wished.memory.request = *after.memory.limit - 1_KiB;
    } else {
      continue;
    }
    wish.notes.push_back(
        fmt::format("one request of {} stays just under its limit, so that the pod stays Burstable", name));
    return;
  }
}

}  // namespace

Result<const Recommendation*> recommendation_for(const Pod& pod, std::span<const Recommendation> all) {
  std::vector<const Recommendation*> nearby;
  std::vector<const Recommendation*> matching;
  for (const Recommendation& one : all) {
    if (!one.namespace_name.empty() && one.namespace_name != pod.namespace_name) continue;
    nearby.push_back(&one);
    if (!pod.workload.empty() && one.workload == pod.workload) matching.push_back(&one);
  }
  if (matching.size() == 1) return matching.front();
  if (nearby.empty())
    return refuse(reason::kInvalid, "the file has no VPA in namespace {}", pod.namespace_name);
  if (matching.empty() && nearby.size() == 1) {
    if (could_target(nearby.front()->workload, pod.workload)) return nearby.front();
    return refuse(reason::kInvalid, "VPA {} targets {}, and the pod belongs to {}",
                  in_quotes(nearby.front()->name), in_quotes(nearby.front()->workload), pod.workload);
  }
  return refuse(reason::kInvalid,
                "the file has {} VPAs, and {} of them target this pod; give just the one to apply",
                nearby.size(), matching.size());
}

Result<Wish> follow(const Recommendation& recommendation, const Pod& pod, const Histories& histories,
                    const Peaks& peaks) {
  Wish wish;
  for (const auto& [name, target] : recommendation.containers) {
    const Container* container = pod.find(name);
    if (container == nullptr || container->role == Role::kInit) {
      wish.notes.push_back(fmt::format("the pod has no resizable container {}", in_quotes(name)));
      continue;
    }
    wish.resources[name] = scaled(target, container->resources, histories.at(name).original);
    hold_memory_limit(pod, *container, peaks, wish);
  }
  if (wish.resources.empty()) {
    return refuse(reason::kInvalid, "VPA {} has no recommendation for a container of this pod",
                  in_quotes(recommendation.name));
  }
  keep_burstable(pod, wish);
  return wish;
}

Wish size_new_pod(const Recommendation& recommendation, const Pod& pod) {
  Wish wish;
  for (const Container& container : pod.containers) {
    const auto target = recommendation.containers.find(container.name);
    if (target != recommendation.containers.end() && container.role != Role::kInit)
      wish.resources[container.name] = scaled(target->second, container.resources, container.resources);
  }
  keep_burstable(pod, wish);
  return wish;
}

}  // namespace plimsoll::resize
