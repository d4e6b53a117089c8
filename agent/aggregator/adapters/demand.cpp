#include "agent/aggregator/adapters/demand.h"

#include <array>

#include "agent/model/quantity.h"
#include "agent/model/text.h"
#include "agent/settings/table.h"

namespace plimsoll::aggregator::adapters {
namespace {

constexpr std::array<std::string_view, 4> kKeys = {"signal", "container", "target", "activation"};

Result<double> percentage(std::string_view text, double least) {
  const Result<double> number = parse_decimal(text.ends_with('%') ? text.substr(0, text.size() - 1) : text);
  if (number.ok() && *number >= least && *number < 100) return *number;
  return invalid("expected a percentage from {} to under 100, not {}", least, in_quotes(text));
}

Status take(const std::string& key, const std::string& value, Trigger& trigger) {
  if (key == "signal") {
    ASSIGN_OR_RETURN(trigger.signal, settings::one_of(value, {"cpu-stall", "throttling", "memory-stall"}));
  } else if (key == "container") {
    trigger.container = value;
  } else if (key == "target") {
    // Less is most likely a fraction, which would ask for a hundred times the replicas.
    ASSIGN_OR_RETURN(trigger.target, percentage(value, 1));
  } else if (key == "activation") {
    ASSIGN_OR_RETURN(trigger.activation, percentage(value, 0));
  } else if (const std::string hint = suggestion(key, kKeys); !hint.empty()) {
    // KEDA passes its own keys too, so only what looks like one of ours is an error.
    return invalid("there is no such key{}", hint);
  }
  return absl::OkStatus();
}

std::optional<float> signal_in(const v1::LiveCgroup& usage, const std::string& signal) {
  if (signal == "throttling") return usage.throttled_percent();
  if (signal == "cpu-stall" && usage.has_cpu_stall_percent()) return usage.cpu_stall_percent();
  if (signal == "memory-stall" && usage.has_memory_stall_percent()) return usage.memory_stall_percent();
  return std::nullopt;
}

std::optional<float> worst_in(const v1::LivePod& pod, const Trigger& trigger) {
  std::optional<float> worst;
  for (const v1::LiveCgroup& container : pod.containers()) {
    if (!trigger.container.empty() && container.name() != trigger.container) continue;
    const std::optional<float> percent = signal_in(container, trigger.signal);
    if (percent && *percent >= 0) worst = std::max(worst.value_or(0), std::min(*percent, 100.0F));
  }
  return worst;
}

}  // namespace

Result<Trigger> parse_trigger(const std::string& namespace_name, const std::string& scaled_object,
                              const std::map<std::string, std::string>& metadata) {
  Trigger trigger{.namespace_name = namespace_name, .scaled_object = scaled_object};
  for (const auto& [key, value] : metadata) {
    if (const Status status = take(key, value, trigger); !status.ok()) return within(in_quotes(key), status);
  }
  if (trigger.signal.empty())
    return invalid("the trigger needs a signal: cpu-stall, throttling or memory-stall");
  return trigger;
}

Result<Demand> measure(const Trigger& trigger, const cluster::State& state, const LiveOf& live_of) {
  const cluster::Namespace& space = state.in(trigger.namespace_name);
  const auto scaler = space.scalers.find("ScaledObject/" + trigger.scaled_object);
  if (scaler == space.scalers.end()) {
    return absl::NotFoundError(fmt::format("namespace {} has no ScaledObject {}",
                                           in_quotes(trigger.namespace_name),
                                           in_quotes(trigger.scaled_object)));
  }
  const std::string& workload = scaler->second.target;
  const auto controller = space.controllers.find(workload);
  const std::optional<int> wanted =
      controller == space.controllers.end() ? std::nullopt : controller->second.replicas;
  int ready = 0;
  int measured = 0;
  double sum = 0;
  for (const auto& [name, pod] : space.pods) {
    if (pod.terminating || !std::ranges::contains(cluster::lineage(space, *pod.blueprint), workload))
      continue;
    ready += pod.ready_since ? 1 : 0;
    // A pod that is starting is often short of CPU, and more pods would not help it.
    const std::shared_ptr<const Live> live = pod.ready_since ? live_of(pod.node) : nullptr;
    const v1::LivePod* usage = live ? live->find(trigger.namespace_name, name) : nullptr;
    const std::optional<float> percent = usage != nullptr ? worst_in(*usage, trigger) : std::nullopt;
    measured += percent ? 1 : 0;
    sum += percent.value_or(0);
  }
  if (measured == 0 && wanted == 0) return Demand{.active = !trigger.activation};
  if (measured == 0) {
    return absl::UnavailableError(
        fmt::format("no ready pod of {} has a fresh reading of {}{}", in_quotes(workload), trigger.signal,
                    trigger.container.empty() ? "" : " for the container " + in_quotes(trigger.container)));
  }
  // The others count as idle where the workload would grow, and as on target where it would shrink.
  // A rollout's surge is no part of them, or one that is stuck would add replicas without end.
  const int replicas = wanted.value_or(ready);
  const double cautious =
      std::min(sum + std::max(replicas - measured, 0) * trigger.target, replicas * trigger.target);
  return Demand{std::max(sum, cautious), !trigger.activation || sum / measured > *trigger.activation};
}

}  // namespace plimsoll::aggregator::adapters
