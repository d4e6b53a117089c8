#include "agent/daemon/discovery/sandbox_pod.h"

#include <absl/strings/numbers.h>

#include <algorithm>

#include "agent/model/quantity.h"
#include "agent/model/text.h"
#include "agent/resize/cpu_units.h"

namespace plimsoll::daemon {
namespace {

// Kubelet sets it on every sandbox: "api", or "file" or "http" for a static pod.
constexpr const char* kSource = "kubernetes.io/config.source";

Qos qos_of(cgroups::Tier tier) {
  if (tier == cgroups::Tier::kTop) return Qos::kGuaranteed;
  return tier == cgroups::Tier::kBurstable ? Qos::kBurstable : Qos::kBestEffort;
}

Resources resources_of(const cri::Resources& stored) {
  Resources resources;
  if (stored.memory_limit_bytes > 0) resources.memory.limit = Bytes{stored.memory_limit_bytes};
  if (stored.cpu_shares > resize::kFewestShares)
    resources.cpu.request = resize::request_for(stored.cpu_shares);
  if (stored.cpu_quota_microseconds > 0) {
    const std::int64_t period = stored.cpu_period_microseconds;
    resources.cpu.limit = resize::limit_for(stored.cpu_quota_microseconds, period > 0 ? period : 100'000);
  }
  return resources;
}

}  // namespace

bool is_read_annotation(const std::string& key) {
  return key == kSource || key.starts_with(annotation::kPrefix);
}

bool made_by_kubelet(const cri::Sandbox& sandbox) { return sandbox.annotations.contains(kSource); }

bool is_static(const cri::Sandbox& sandbox) {
  return made_by_kubelet(sandbox) && sandbox.annotations.at(kSource) != "api";
}

Pod unknown_pod(const cgroups::PodCgroup& cgroup, const cri::Sandbox* sandbox) {
  return {.uid = cgroup.uid,
          .namespace_name = sandbox != nullptr ? printable(sandbox->pod_namespace) : "?",
          .name = printable(sandbox != nullptr ? sandbox->pod_name : cgroup.uid),
          .qos = qos_of(cgroup.tier)};
}

Pod runtime_pod(const cgroups::PodCgroup& cgroup, const cri::Sandbox& sandbox, const RuntimeState& runtime,
                const resize::Histories& histories) {
  Pod pod = unknown_pod(cgroup, &sandbox);
  pod.owner = Owner::kRuntime;
  pod.annotations = sandbox.annotations;
  pod.finished = !sandbox.ready && cgroup.containers.empty();
  // An annotation that cannot be read leaves the priority unknown, rather than the pod unprotected.
  const auto request = parse_bytes(pod.annotated(annotation::kMemoryRequest).value_or("0"));
  if (std::int32_t priority = 0;
      request.ok() && absl::SimpleAtoi(pod.annotated(annotation::kPriority).value_or("0"), &priority)) {
    pod.priority = priority;
  }
  for (const cgroups::ContainerCgroup& child : cgroup.containers) {
    const auto found = runtime.containers.find(child.container_id);
    if (found == runtime.containers.end()) continue;
    pod.containers.push_back(
        {.name = found->second.name, .resources = resources_of(found->second.details.resources)});
  }
  std::ranges::sort(pod.containers, {}, &Container::name);
  Bytes unassigned = request.value_or(Bytes{});
  for (Container& container : pod.containers) {
    Allowance<Bytes>& memory = container.resources.memory;
    const Bytes share = std::min(unassigned, memory.limit.value_or(unassigned));
    unassigned -= share;
    if (share.count > 0) memory.request = share;
    if (histories.contains(container.name))
      memory.request = histories.at(container.name).latest.memory.request;
    if (pod.qos == Qos::kGuaranteed && memory.limit) memory.request = memory.limit;
  }
  return pod;
}

}  // namespace plimsoll::daemon
