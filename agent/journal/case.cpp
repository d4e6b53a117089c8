#include "agent/journal/case.h"

#include <algorithm>

#include "agent/eviction/protection.h"

namespace plimsoll::journal {
namespace {

using eviction::Threshold;
using Line = v1::Inputs::Line;

// Any time will do that is far enough from the clock's start to have a past.
constexpr Duration kYear = std::chrono::hours(24 * 365);
constexpr Time kThen{kYear};

// An entry may come from anywhere, so its numbers are brought into the range that the policy is written for.
constexpr auto kLargest = static_cast<std::int64_t>(Quantity::kLargest);

Quantity amount(std::int64_t stored, std::int64_t most = kLargest) {
  return {std::clamp<std::int64_t>(stored, 0, most)};
}

Duration span(std::int64_t stored, Duration unit) {
  return unit * std::clamp<std::int64_t>(stored, 0, kYear / unit);
}

void store(const Threshold& threshold, Line& line) {
  line.set_quantity(threshold.quantity.count);
  line.set_share(threshold.share);
}

Threshold restored(const Line& line) { return {amount(line.quantity()), std::clamp(line.share(), 0.0, 1.0)}; }

void store_policy(const Settings& settings, const Reading& reading, const Threshold& kubelet_line,
                  v1::Inputs::Policy& policy) {
  const Signal signal = reading.signal;
  if (const auto hard = eviction::value_for(signal, settings.eviction_hard))
    store(*hard, *policy.mutable_hard());
  if (const auto soft = eviction::value_for(signal, settings.eviction_soft))
    store(*soft, *policy.mutable_soft());
  policy.set_soft_grace_milliseconds(
      eviction::value_for(signal, settings.eviction_soft_grace_period).value_or(0s) / 1ms);
  store(eviction::value_for(signal, settings.eviction_minimum_reclaim).value_or(Threshold{}),
        *policy.mutable_minimum_reclaim());
  store(kubelet_line, *policy.mutable_kubelet());
  policy.set_floor(line_settings_of(settings, signal, kubelet_line).floor.of(reading.capacity).count);
  policy.set_kubelet_ranking(settings.ranking == eviction::Ranking::kKubelet);
  policy.mutable_protect()->Add(settings.protect.begin(), settings.protect.end());
}

void store_level(const Reading& reading, const eviction::Shortage& shortage, v1::Inputs::Level& level) {
  level.set_pods_parent(reading.signal != node_level_of(reading.signal));
  level.set_capacity(reading.capacity.count);
  level.set_available(reading.available.count);
  level.set_kubelet_available(reading.kubelet_available.count);
  level.set_thrashing(reading.thrashing);
  level.set_recent_growth(reading.recent_growth_per_second.count);
  level.set_sustained_growth(reading.sustained_growth_per_second.count);
  level.set_below_nanoseconds(shortage.lasted / 1ns);
  level.set_fired(shortage.available >= shortage.threshold);
}

void store_pod(const PodReading& reading, Time now, v1::Inputs::Pod& pod) {
  pod.set_uid(reading.pod->uid);
  pod.set_namespace_name(reading.pod->namespace_name);
  pod.set_name(reading.pod->name);
  pod.set_qos(static_cast<int>(reading.pod->qos));
  pod.set_protection(static_cast<int>(reading.protection));
  if (reading.pod->priority) pod.set_priority(*reading.pod->priority);
  if (reading.allowance.request) pod.set_request(reading.allowance.request->count);
  if (reading.allowance.limit) pod.set_limit(reading.allowance.limit->count);
  if (reading.evicted_at) pod.set_evicted_nanoseconds_ago((now - *reading.evicted_at) / 1ns);
  if (!reading.usage) return;
  v1::Inputs::Usage& usage = *pod.mutable_usage();
  usage.set_held(reading.usage->held.count);
  usage.set_lingering(reading.usage->lingering.count);
  usage.set_kubelet_use(reading.usage->kubelet_use.count);
  usage.set_growth(reading.usage->growth_per_second.count);
}

}  // namespace

v1::Inputs to_inputs(const Snapshot& snapshot, const eviction::Decision& decision, const Settings& settings,
                     const Threshold& kubelet_line, std::span<const Quantity> minute) {
  v1::Inputs inputs;
  const Reading& reading = *std::ranges::find(snapshot.signals, decision.shortage.signal, &Reading::signal);
  inputs.set_signal(std::string(name_of(reading.signal)));
  inputs.set_readiness(static_cast<int>(snapshot.readiness));
  store_policy(settings, reading, kubelet_line, *inputs.mutable_policy());
  inputs.set_soft(decision.shortage.trigger == eviction::Trigger::kSoftLine);
  store_level(reading, decision.shortage, *inputs.mutable_level());
  for (const PodReading& pod : snapshot.pods) store_pod(pod, snapshot.time, *inputs.add_pods());
  inputs.set_outside_growth(snapshot.outside_growth_per_second.count);
  for (const Quantity available : minute) inputs.add_minute(available.count);
  for (const eviction::Candidate& victim : decision.victims)
    inputs.add_victims(static_cast<std::uint32_t>(victim.index));
  return inputs;
}

Signal signal_of(const v1::Inputs& inputs) {
  return signal_named(inputs.signal())
      .value_or(inputs.level().pods_parent() ? Signal::kAllocatableMemory : Signal::kMemory);
}

Settings settings_of(const v1::Inputs& inputs) {
  const v1::Inputs::Policy& policy = inputs.policy();
  const std::string signal(name_of(node_level_of(signal_of(inputs))));
  Settings settings;
  if (policy.has_hard()) settings.eviction_hard[signal] = restored(policy.hard());
  if (policy.has_soft()) {
    settings.eviction_soft[signal] = restored(policy.soft());
    settings.eviction_soft_grace_period[signal] = span(policy.soft_grace_milliseconds(), 1ms);
  }
  settings.eviction_minimum_reclaim[signal] = restored(policy.minimum_reclaim());
  // Only the floor of the stored signal is read.
  settings.memory_floor = as_bytes(amount(policy.floor()));
  settings.pid_floor.quantity = amount(policy.floor());
  settings.ranking = policy.kubelet_ranking() ? eviction::Ranking::kKubelet : eviction::Ranking::kQos;
  settings.protect.assign(policy.protect().begin(), policy.protect().end());
  return settings;
}

void Case::add_pod(const v1::Inputs::Pod& stored, const Settings& settings, std::int64_t most) {
  Pod& pod = pods_.emplace_back(Pod{.uid = stored.uid(),
                                    .namespace_name = stored.namespace_name(),
                                    .name = stored.name(),
                                    .qos = static_cast<Qos>(stored.qos())});
  if (stored.has_priority()) pod.priority = stored.priority();
  PodReading& reading = snapshot.pods.emplace_back(
      PodReading{.pod = &pod, .protection = static_cast<Protection>(stored.protection())});
  // Only this kind of protection is a setting.
  if (reading.protection == Protection::kNone || reading.protection == Protection::kConfigured) {
    reading.protection = eviction::protection_of(pod, /*holds_agent=*/false, settings.protect);
  }
  if (stored.has_request()) reading.allowance.request = amount(stored.request());
  if (stored.has_limit()) reading.allowance.limit = amount(stored.limit());
  if (stored.has_evicted_nanoseconds_ago())
    reading.evicted_at = kThen - span(stored.evicted_nanoseconds_ago(), 1ns);
  if (!stored.has_usage()) return;
  const v1::Inputs::Usage& usage = stored.usage();
  reading.usage = PodUsage{amount(usage.held(), most), amount(usage.lingering(), most),
                           amount(usage.kubelet_use(), most), amount(usage.growth(), most)};
}

Case::Case(const v1::Inputs& inputs, const Settings& settings) {
  const v1::Inputs::Level& level = inputs.level();
  const Reading reading{signal_of(inputs),
                        amount(level.capacity()),
                        amount(level.available()),
                        amount(level.kubelet_available()),
                        level.thrashing(),
                        amount(level.recent_growth()),
                        amount(level.sustained_growth())};
  snapshot = {.time = kThen,
              .kind = kind_of(reading.signal),
              .signals = {reading},
              .outside_growth_per_second = amount(inputs.outside_growth()),
              .readiness = static_cast<Readiness>(inputs.readiness())};
  // The policy adds up all pods.
  const std::int64_t most = kLargest * 16 / (inputs.pods_size() + 16);
  for (const v1::Inputs::Pod& pod : inputs.pods()) add_pod(pod, settings, most);

  const eviction::LineSettings line_settings =
      line_settings_of(settings, reading.signal, restored(inputs.policy().kubelet()));
  lines = inputs.soft() ? eviction::soft_lines_for(line_settings, reading.capacity)
                        : eviction::lines_for(line_settings, reading.capacity);
  eviction::LineState state{kThen - span(level.below_nanoseconds(), 1ns), level.fired()};
  if (const auto shortage = eviction::assess(reading, lines, kThen, state))
    decision = eviction::decide(snapshot, *shortage, settings.ranking);
}

}  // namespace plimsoll::journal
