#include "agent/drain/rules.h"

#include <algorithm>

namespace plimsoll::drain {
namespace {

constexpr std::int32_t kSystemCritical = 2'000'000'000;

Ruling rule_on(const Pod& pod, const Rules& rules, WallTime now) {
  Ruling ruling;
  const auto needs_flag = [&ruling](bool given, const char* flag) {
    if (!given) ruling.missing_flags.emplace_back(flag);
  };
  const auto stays = [&ruling](const char* code, const char* message) {
    ruling.evicted = false;
    ruling.reasons = {{code, message}};
    return ruling;
  };
  if (rules.skips(pod, now)) return stays("overdue", "its deletion is overdue, and is not waited for");
  if (pod.mirror) return stays("static", "it is a static pod");
  if (pod.finished) return ruling;

  const Needs& needs = *pod.needs;
  if (pod.is_of("DaemonSet") && !needs.orphaned) {
    needs_flag(rules.ignore_daemonsets, "--ignore-daemonsets");
    return stays("daemonset", "it belongs to a DaemonSet");
  }
  if (pod.controller.empty() || pod.is_of("DaemonSet")) needs_flag(rules.force, "--force");
  if (pod.controller.empty()) ruling.reasons.push_back({"no-controller", "it has no controller"});
  if (needs.orphaned) ruling.reasons.push_back({"no-controller", pod.controller + " is gone"});
  if (!needs.empty_dirs.empty()) {
    needs_flag(rules.delete_emptydir_data, "--delete-emptydir-data");
    ruling.reasons.push_back(
        {"emptydir", fmt::format("its emptyDir data is lost: {}", fmt::join(needs.empty_dirs, ", "))});
  }
  for (const std::string& volume : needs.ephemeral_claims)
    ruling.reasons.push_back({"ephemeral-volume", "the data in its ephemeral volume is lost: " + volume});
  return ruling;
}

}  // namespace

bool Rules::skips(const Pod& pod, WallTime now) const {
  return skip_overdue && pod.deletion_due && now - *pod.deletion_due > *skip_overdue;
}

std::pair<std::size_t, int> wave_of(const Pod& pod) {
  const int last = static_cast<int>(Qos::kGuaranteed) + 1;
  return {*pod.node, pod.priority >= kSystemCritical ? last : static_cast<int>(pod.qos)};
}

std::vector<Ruling> rule_on_pods(const Cluster& cluster, const Rules& rules, WallTime now) {
  std::vector<Ruling> rulings;
  for (std::size_t at = 0; at < cluster.pods.size(); ++at) {
    const Pod& pod = cluster.pods[at];
    if (!pod.node || !cluster.nodes[*pod.node].drained || !rules.pod_selector.matches(*pod.labels)) continue;
    rulings.push_back(rule_on(pod, rules, now));
    rulings.back().pod = at;
  }
  std::ranges::sort(rulings, {}, [&cluster](const Ruling& ruling) {
    const Pod& pod = cluster.pods[ruling.pod];
    return std::tuple(wave_of(pod), pod.priority, std::string_view(pod.namespace_name),
                      std::string_view(pod.name));
  });
  return rulings;
}

}  // namespace plimsoll::drain
