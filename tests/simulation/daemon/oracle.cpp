#include "tests/simulation/daemon/oracle.h"

namespace plimsoll::simulation::oracle {
namespace {

bool is_stored(const Node& node, const char* file, const std::string& text) {
  const auto found = node.stored.find(file);
  return found != node.stored.end() && found->second.contains(text);
}

bool has_stored_eviction(const Node& node) { return is_stored(node, "evictions.json", R"("message")"); }
bool has_stored_resize(const Node& node) { return is_stored(node, "resizes.json", R"("intent":{)"); }

void judge_ceilings(const SimulatedPod& pod, const SimulatedContainer& container, Bytes memory,
                    Millicores cpu) {
  expect(memory.count <= container.asked_memory.count * pod.ceiling_factor, invariant::kCeiling,
         "{} gets {} bytes, over {} times {}", container.id, memory.count, pod.ceiling_factor,
         container.asked_memory.count);
  expect(cpu.count <= container.asked_cpu.count * pod.ceiling_factor, invariant::kCeiling,
         "{} gets {}m, over {} times {}m", container.id, cpu.count, pod.ceiling_factor,
         container.asked_cpu.count);
}

std::string disagreement(const Container& spec, const Cgroup& cgroup) {
  const auto memory = spec.resources.memory.limit;
  if (memory && memory->count / 4096 != cgroup.memory_max / 4096)
    return fmt::format("{} has {} bytes, and its spec {}", cgroup.path, cgroup.memory_max, memory->count);
  const auto cpu = spec.resources.cpu.limit;
  if (cpu && std::max<std::int64_t>(cpu->count, 10) * 100 != std::max<std::int64_t>(cgroup.cpu_quota, 1000))
    return fmt::format("{} has a quota of {}, and its spec {}m", cgroup.path, cgroup.cpu_quota, cpu->count);
  return "";
}

}  // namespace

Qos qos_of(const Pod& pod) {
  const auto is_bare = [](const Container& container) { return container.resources.empty(); };
  const auto is_pinned = [](const Container& container) {
    const auto& [cpu, memory] = container.resources;
    return cpu.limit && memory.limit && cpu.request == cpu.limit && memory.request == memory.limit;
  };
  if (std::ranges::all_of(pod.containers, is_bare)) return Qos::kBestEffort;
  return std::ranges::all_of(pod.containers, is_pinned) ? Qos::kGuaranteed : Qos::kBurstable;
}

bool is_valid(const Pod& pod) {
  return qos_of(pod) == pod.qos && std::ranges::all_of(pod.containers, [](const Container& container) {
           const auto& [cpu, memory] = container.resources;
           return (!cpu.limit || cpu.request <= cpu.limit) &&
                  (!memory.limit || memory.request <= memory.limit);
         });
}

void note_asked(SimulatedPod& pod, const ResourcesByContainer& wish) {
  for (SimulatedContainer& container : pod.containers) {
    if (!wish.contains(container.name)) continue;
    const auto& [cpu, memory] = wish.at(container.name);
    container.asked_memory = std::max(container.asked_memory, memory.limit.value_or(Bytes{}));
    container.asked_cpu = std::max(container.asked_cpu, cpu.limit.value_or(Millicores{}));
  }
}

void note_crash(Node& node) {
  count("crash");
  if (has_stored_eviction(node)) count("crash with an eviction stored");
  if (has_stored_resize(node)) count("crash with a resize stored");
  for (SimulatedPod& pod : node.pods) {
    const bool noted = pod.cgroup && pod.cgroup->notes.contains("user.plimsoll.eviction");
    if (pod.killed && !pod.object.finished && !noted &&
        !is_stored(node, "evictions.json", '"' + pod.object.uid + '"')) {
      count("excused: crash after a kill, before its intent was noted");
      pod.killed = false;
    }
  }
}

void judge_kill(SimulatedPod& pod) {
  expect(!pod.is_protected, invariant::kProtected, "{}", pod.object.uid);
  // Whatever restarts in a victim is killed again, shortage or none.
  if (std::exchange(pod.killed, true) || pod.object.finished) return;
  expect(node().available_before_daemon < kLine, invariant::kShortage, "{} is killed with {} available",
         pod.object.uid, node().available_before_daemon);
}

void judge_mark(const SimulatedPod& pod) {
  expect(pod.killed, invariant::kShortage, "{} is marked, and was never killed", pod.object.uid);
  expect(!pod.runs(), invariant::kTwoWriters, "{}", pod.object.uid);
}

void judge_memory_limit(const Cgroup& cgroup, std::int64_t limit) {
  if (limit < cgroup.memory_max) count("lowered memory limit");
  expect(limit >= std::min(cgroup.held, cgroup.memory_max), invariant::kUsage, "{} holds {}, and gets {}",
         cgroup.path, cgroup.held, limit);
  if (cgroup.container != nullptr && limit > cgroup.memory_max)
    judge_ceilings(*cgroup.pod, *cgroup.container, {limit}, {});
}

void judge_cpu_quota(const Cgroup& cgroup, std::int64_t quota) {
  judge_ceilings(*cgroup.pod, *cgroup.container, {}, {quota / 100});
}

void judge_record(const SimulatedPod& pod, const ResourcesByContainer& changes, bool dry_run) {
  expect(qos_of(pod.object.with(changes)) == pod.object.qos, invariant::kQos, "{}", pod.object.uid);
  for (const SimulatedContainer& container : pod.containers) {
    if (!changes.contains(container.name) || dry_run) continue;
    const auto& [cpu, memory] = changes.at(container.name);
    judge_ceilings(pod, container, memory.limit.value_or(Bytes{}), cpu.limit.value_or(Millicores{}));
  }
}

void judge_brakes(const Node& node) {
  for (const SimulatedPod& pod : node.pods) {
    for (const SimulatedContainer& container : pod.containers)
      expect(container.braked_for < 3s, invariant::kStall, "{}", container.id);
  }
}

std::string loose_end(const Node& node) {
  if (has_stored_eviction(node)) return "still stored: " + node.stored.at("evictions.json");
  if (has_stored_resize(node)) return "still stored: " + node.stored.at("resizes.json");
  for (const SimulatedPod& pod : node.pods) {
    if (!pod.cgroup) continue;
    if (pod.killed || pod.object.marked_disrupted) return pod.object.uid + " is half evicted";
    for (std::size_t i = 0; i < pod.containers.size(); ++i) {
      if (!pod.containers[i].cgroup) return pod.object.uid + " does not run";
      if (std::string problem = disagreement(pod.object.containers[i], *pod.containers[i].cgroup);
          !problem.empty())
        return problem;
    }
  }
  return "";
}

}  // namespace plimsoll::simulation::oracle
