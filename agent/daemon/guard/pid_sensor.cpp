#include "agent/daemon/guard/pid_sensor.h"

#include <algorithm>

namespace plimsoll::daemon {
namespace {

Reading reading_from(Signal signal, Quantity limit, Quantity tasks, Time now, eviction::Growth& growth) {
  const Quantity available = (limit - tasks).at_least_zero();
  Reading reading{signal, limit, available, available};
  growth.judge(now, tasks, reading);
  return reading;
}

}  // namespace

PidSensor::PidSensor(const cgroups::Path& proc)
    : load_(cgroups::File::for_reading(proc / "loadavg")),
      most_pids_(cgroups::File::for_reading(proc / "sys/kernel/pid_max")),
      most_threads_(cgroups::File::for_reading(proc / "sys/kernel/threads-max")) {}

void PidSensor::read_signals(const PodTable& table, Time now, Snapshot& snapshot) {
  snapshot.time = now;
  snapshot.kind = ResourceKind::kPids;
  snapshot.signals.clear();
  std::array<char, 128> buffer;
  const auto tasks = cgroups::parse_task_count(load_.read(buffer).value_or(""));
  const auto limit = std::min(most_pids_.read_number(), most_threads_.read_number());
  if (!tasks || !limit) return;
  tasks_ = *tasks;
  snapshot.signals.push_back(reading_from(Signal::kPids, {*limit}, {*tasks}, now, node_growth_));

  const ParentHandle* parent = table.parent_handle.get();
  const auto pods_limit = parent != nullptr ? parent->task_limit.read_number() : std::nullopt;
  // With nothing reserved, the node runs out first.
  if (!pods_limit || *pods_limit >= *limit) return;
  if (const auto pods_tasks = parent->tasks.read_number()) {
    snapshot.signals.push_back(
        reading_from(Signal::kAllocatablePids, {*pods_limit}, {*pods_tasks}, now, parent_growth_));
  }
}

void PidSensor::read_pods(const PodTable& table, Snapshot& snapshot) {
  measure_pods(table, snapshot, [now = snapshot.time](const PodEntry& entry, PodReading& reading) {
    const auto tasks = entry.handle->tasks.read_number();
    if (!tasks) return;
    const Quantity held{*tasks};
    reading.usage = PodUsage{.held = held,
                             .kubelet_use = held,
                             .growth_per_second = entry.handle->task_trend.sustained(now, held)};
  });
}

void PidSensor::sample_pods(const PodTable& table, Time now) {
  const bool moved = std::abs(tasks_ - tasks_when_sampled_) > 8;
  const bool due = now - sampled_at_ >= (moved ? eviction::kGrowthSpacing : Duration(5s));
  if (due) {
    sampled_at_ = now;
    tasks_when_sampled_ = tasks_;
  }
  for (const PodEntry& entry : table.pods) {
    eviction::Trend& trend = entry.handle->task_trend;
    if (!due && !trend.empty()) continue;
    if (const auto tasks = entry.handle->tasks.read_number()) trend.add(now, {*tasks});
  }
}

}  // namespace plimsoll::daemon
