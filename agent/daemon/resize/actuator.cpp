#include "agent/daemon/resize/actuator.h"

#include <algorithm>

#include "agent/model/quantity.h"
#include "agent/resize/cpu_units.h"
#include "agent/resize/refusal.h"

namespace plimsoll::daemon {
namespace {

using cgroups::kUnlimited;
using cgroups::Limits;

// Left free under a new limit, so that setting it does not itself have to reclaim.
constexpr Bytes kSlack = 4_MiB;

// systemd rounds a quota up to a whole percent. A cgroup with no quota has none by kubelet's choice.
bool holds_cpu(const Limits& limits, std::optional<Millicores> limit) {
  if (!limit || limits.cpu_quota_microseconds == kUnlimited) return true;
  const std::int64_t excess =
      limits.cpu_quota_microseconds - resize::quota_for(*limit, limits.cpu_period_microseconds);
  return excess >= 0 && excess < limits.cpu_period_microseconds / 100;
}

bool holds_memory(const Limits& limits, std::optional<Bytes> limit) {
  return !limit || resize::is_kernel_rounding_of({limits.memory_bytes}, *limit);
}

Status check_holds(const std::string& what, const Limits& limits, const Allowance<Millicores>& cpu,
                   std::optional<Bytes> memory) {
  if (!holds_memory(limits, memory)) {
    return absl::UnavailableError(
        fmt::format("the cgroup of {} has a memory limit of {}, not {}", what,
                    limits.memory_bytes == kUnlimited ? "max" : to_quantity(Bytes{limits.memory_bytes}),
                    to_quantity(*memory)));
  }
  if (holds_cpu(limits, cpu.limit)) return absl::OkStatus();
  return absl::UnavailableError(fmt::format(
      "the cgroup of {} has a CPU limit of {}, not {}", what,
      to_quantity(resize::limit_for(limits.cpu_quota_microseconds, limits.cpu_period_microseconds)),
      to_quantity(*cpu.limit)));
}

}  // namespace

std::optional<Bytes> Actuator::memory_limit(const std::string& container) const {
  const RunningContainer* running = entry_->running(container);
  const auto limit = running != nullptr
                         ? cgroups::File::for_reading(running->cgroup / "memory.max").read_number()
                         : std::nullopt;
  return limit && *limit != kUnlimited ? std::optional(Bytes{*limit}) : std::nullopt;
}

Status Actuator::check_container_shrinks(const ResourcesByContainer& target) const {
  for (const auto& [name, to] : target) {
    const RunningContainer* container = entry_->running(name);
    if (!to.memory.limit || container == nullptr) continue;
    if (*to.memory.limit >= memory_limit(name).value_or(Bytes{kUnlimited})) continue;
    RETURN_IF_ERROR(resize::check_shrink(name, peaks_.peak(*container), *to.memory.limit));
  }
  return absl::OkStatus();
}

// A volume's pages stay with the pod after the container that wrote them has gone.
Status Actuator::check_pod_shrink(std::optional<Bytes> limit, const Limits& present) const {
  if (!limit || present.memory_bytes == kUnlimited || limit->count >= present.memory_bytes)
    return absl::OkStatus();
  const auto usage = cgroups::MemoryMeter(entry_->cgroup).usage();
  if (!usage) return absl::UnavailableError("the pod's memory use cannot be read");
  const resize::Peaks peaks = peaks_.peaks(*entry_);
  Bytes peak{usage->unreclaimable()};
  for (const RunningContainer& container : entry_->containers) {
    const Bytes now{
        cgroups::MemoryMeter(container.cgroup).usage().value_or(cgroups::MemoryUsage{}).unreclaimable()};
    peak += (peaks.at(container.name).value_or(now) - now).at_least_zero();
  }
  if (peak + kSlack * 2 <= *limit) return absl::OkStatus();
  return resize::refuse(resize::reason::kBelowUsage,
                        "the pod as a whole may need {} that cannot be reclaimed, too much for a limit of {}",
                        approximately(peak), to_quantity(*limit));
}

// A limit that the pod's cgroup does not have is never given to it.
Status Actuator::set_pod(const Resources& total, const Limits& present, bool only_up,
                         bool with_weight) const {
  const auto next = [only_up](std::int64_t held, std::int64_t wanted) -> std::optional<std::int64_t> {
    // An equal value is written too, because it may have got there behind systemd's back.
    return held != kUnlimited && (only_up ? wanted >= held : wanted < held) ? std::optional(wanted)
                                                                            : std::nullopt;
  };
  cgroups::LimitsUpdate update{.cpu_period_microseconds = present.cpu_period_microseconds};
  if (total.memory.limit) update.memory_bytes = next(present.memory_bytes, total.memory.limit->count);
  if (!holds_cpu(present, total.cpu.limit)) {
    update.cpu_quota_microseconds = next(
        present.cpu_quota_microseconds, resize::quota_for(*total.cpu.limit, present.cpu_period_microseconds));
  }
  if (with_weight) update.cpu_weight = resize::pod_weight_for(*total.cpu.request);
  return cgroups::write_limits(entry_->cgroup, driver_, update);
}

Status Actuator::make_room(const RunningContainer& container, Bytes step, Bytes target) const {
  const auto current = cgroups::MemoryMeter(container.cgroup).current();
  if (const Bytes excess = Bytes{current.value_or(0)} + kSlack - step; excess.count > 0) {
    // Before Linux 5.19 this fails, and the kernel reclaims when the limit is set.
    cgroups::reclaim(container.cgroup, excess.count).IgnoreError();
  }
  return resize::check_shrink(container.name, peaks_.peak(container), target);
}

Status Actuator::set_container(const RunningContainer& container, const Resources& from,
                               const Resources& to) const {
  ASSIGN_OR_RETURN(const Limits present, cgroups::read_limits(container.cgroup));
  if (from == to && holds_memory(present, to.memory.limit) && holds_cpu(present, to.cpu.limit))
    return absl::OkStatus();
  if (to.memory.limit && to.memory.limit->count < present.memory_bytes) {
    const Bytes target = *to.memory.limit;
    // Room that is not in use goes in the first step.
    const Bytes used{cgroups::MemoryMeter(container.cgroup).current().value_or(0)};
    for (Bytes step = std::min(Bytes{present.memory_bytes}, used * 2);;) {
      step = resize::next_step_down(step, target);
      RETURN_IF_ERROR(make_room(container, step, target));
      if (step == target) break;
      RETURN_IF_ERROR(runtime_.update_resources(container.id, {.memory_limit_bytes = step.count}));
    }
  }
  // The memory limit is always sent: the runtime writes back its whole stored spec, which may predate a lift.
  cri::Resources update{.memory_limit_bytes = to.memory.limit.value_or(Bytes{}).count};
  if (to.cpu.request && to.cpu.request != from.cpu.request)
    update.cpu_shares = resize::shares_for(*to.cpu.request);
  if (to.cpu.limit && (present.cpu_quota_microseconds != kUnlimited || !from.cpu.limit)) {
    update.cpu_period_microseconds = present.cpu_period_microseconds;
    update.cpu_quota_microseconds = resize::quota_for(*to.cpu.limit, present.cpu_period_microseconds);
  }
  return runtime_.update_resources(container.id, update);
}

Status Actuator::apply(const Pod& pod, const resize::Plan& plan) const {
  const Resources total = total_resources(pod.with(plan.to));
  const bool weight_changes = total.cpu.request != total_resources(pod.with(plan.from)).cpu.request;
  ASSIGN_OR_RETURN(const Limits pod_limits, cgroups::read_limits(entry_->cgroup));
  RETURN_IF_ERROR(check_container_shrinks(plan.to));
  RETURN_IF_ERROR(check_pod_shrink(total.memory.limit, pod_limits));

  // Kubelet's order, in which the containers' limits never add up to more than the pod's.
  RETURN_IF_ERROR(set_pod(total, pod_limits, /*only_up=*/true, weight_changes));
  for (const bool decreases : {true, false}) {
    for (const auto& [name, to] : plan.to) {
      const RunningContainer* container = entry_->running(name);
      const Resources& from = plan.from.at(name);
      if (container == nullptr || decreases != (to.memory.limit < from.memory.limit)) continue;
      Status status = set_container(*container, from, to);
      // One that has just exited will start again from the spec.
      if (!status.ok() && cgroups::cgroup_id(container->cgroup)) return status;
    }
  }
  RETURN_IF_ERROR(check_pod_shrink(total.memory.limit, pod_limits));
  return set_pod(total, pod_limits, /*only_up=*/false, /*with_weight=*/false);
}

Status Actuator::raise_memory(const Pod& pod, const ResourcesByContainer& target) const {
  ASSIGN_OR_RETURN(const Limits pod_limits, cgroups::read_limits(entry_->cgroup));
  Status status = set_pod({.memory = total_resources(pod.with(target)).memory}, pod_limits, /*only_up=*/true,
                          /*with_weight=*/false);
  for (const auto& [name, to] : target) {
    const std::optional<Bytes> present = memory_limit(name);
    if (!present || to.memory.limit < present) continue;
    const cgroups::Path& cgroup = entry_->running(name)->cgroup;
    cgroups::raise_inner_memory_limit(cgroups::open_inner_memory_limit(cgroup), present->count,
                                      to.memory.limit->count);
    status.Update(cgroups::write_limits(cgroup, driver_, {.memory_bytes = to.memory.limit->count}));
  }
  return status;
}

Status Actuator::verify(const Pod& pod, const ResourcesByContainer& target) const {
  for (const auto& [name, to] : target) {
    const RunningContainer* container = entry_->running(name);
    if (container == nullptr) continue;
    const auto limits = cgroups::read_limits(container->cgroup);
    if (limits.ok()) RETURN_IF_ERROR(check_holds("container " + name, *limits, to.cpu, to.memory.limit));
  }
  const Resources total = total_resources(pod.with(target));
  ASSIGN_OR_RETURN(const Limits limits, cgroups::read_limits(entry_->cgroup));
  return check_holds("the pod", limits, total.cpu,
                     limits.memory_bytes == kUnlimited ? std::nullopt : total.memory.limit);
}

}  // namespace plimsoll::daemon
