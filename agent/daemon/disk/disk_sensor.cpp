#include "agent/daemon/disk/disk_sensor.h"

#include <algorithm>

namespace plimsoll::daemon {
namespace {

template <class Map>
const typename Map::mapped_type& at_or_empty(const Map& map, const typename Map::key_type& key) {
  static const typename Map::mapped_type kEmpty{};
  const auto found = map.find(key);
  return found == map.end() ? kEmpty : found->second;
}

}  // namespace

void DiskSensor::read(const PodTable& table, Time now) {
  std::map<cgroups::Path, std::optional<cgroups::Space>> spaces;
  std::vector<cgroups::Device> devices;
  for (const SignalFacts& facts : kSignals) {
    const cgroups::Path& directory = table.directories[facts.signal];
    const auto [entry, is_new] = spaces.try_emplace(directory);
    if (is_new && !directory.empty()) entry->second = cgroups::space_at(directory);
    const std::optional<cgroups::Space>& space = entry->second;
    // Some filesystems have no limit on inodes.
    const bool readable = space && part_of(space->capacity, facts.kind).count > 0;
    if (const auto known = gauges_.find(facts.signal);
        known != gauges_.end() && (!readable || known->second.device != space->device)) {
      gauges_.erase(known);
    }
    if (!readable) continue;
    if (!gauges_.contains(facts.signal))
      gauges_.emplace(facts.signal, Gauge{.device = space->device, .growth = eviction::Growth(facts.kind)});
    Gauge& gauge = gauges_.at(facts.signal);
    const Quantity available = part_of(space->available, facts.kind);
    gauge.reading = {facts.signal, part_of(space->capacity, facts.kind), available, available};
    gauge.growth.judge(now, part_of(space->used, facts.kind), gauge.reading);
    gauge.minute.add(now, available);
    if (!std::ranges::contains(devices, space->device)) devices.push_back(space->device);
  }
  if (probes_ != nullptr) {
    probes_->watch_devices(devices);
    read_counters(now);
  }
  read_at_ = now;
}

void DiskSensor::read_counters(Time now) {
  decltype(counters_) counters;
  for (const ebpf::DiskActivity& activity : probes_->disk_activity()) {
    const std::pair key(activity.device, activity.cgroup_id);
    const bool is_new = counters_.try_emplace(key).second;
    if (counters.contains(key)) continue;
    Counter& counter = counters.insert(counters_.extract(key)).position->second;
    if (is_new) {
      // It had done nothing when we last looked.
      counter.bytes.add(read_at_, {});
      counter.inodes.add(read_at_, {});
    }
    if (std::exchange(counter.latest, activity).written != activity.written) counter.written_at = now;
    counter.growth_per_second = {counter.bytes.sustained(now, {activity.bytes}).count,
                                 counter.inodes.sustained(now, {activity.inodes}).count};
    counter.bytes.add(now, {activity.bytes});
    counter.inodes.add(now, {activity.inodes});
  }
  counters_ = std::move(counters);
}

bool DiskSensor::is_probed(cgroups::Device device) const {
  const auto first = counters_.lower_bound({device, 0});
  return first != counters_.end() && first->first.first == device;
}

std::set<std::uint64_t> DiskSensor::suspects() const {
  std::set<std::uint64_t> pods;
  for (const auto& [key, counter] : counters_) {
    if (read_at_ - counter.written_at < 2s) pods.insert(key.second);
  }
  return pods;
}

// Each witness can miss some growth, and none invents any, so the highest counts.
Quantity DiskSensor::growth_of(const PodEntry& entry, const Gauge& gauge, const PodFindings& found,
                               bool probed) const {
  const ResourceKind kind = kind_of(gauge.reading.signal);
  Quantity growth = part_of(at_or_empty(counters_, {gauge.device, entry.cgroup_id}).growth_per_second, kind);
  if (kind == ResourceKind::kDisk && read_at_ - found.sampled_at < 1s) {
    const PodFindings::Rates& rates = at_or_empty(found.growth_per_second, gauge.device);
    // It is the runtime that writes the logs.
    growth = std::max(growth, rates.open_files) + rates.logs;
  }
  if (!probed && read_at_ - found.walk_ended < 2s)
    growth = std::max(growth, part_of(at_or_empty(found.held_growth_per_second, gauge.device), kind));
  // The filesystem's own count of allocated blocks has the last word.
  return std::min(growth, gauge.reading.sustained_growth_per_second);
}

Snapshot DiskSensor::snapshot(const PodTable& table, const Gauge& gauge, const Findings* findings) const {
  Snapshot snapshot{.time = read_at_, .kind = kind_of(gauge.reading.signal), .signals = {gauge.reading}};
  if (findings == nullptr) return snapshot;
  const bool probed = is_probed(gauge.device);
  measure_pods(table, snapshot, [&](const PodEntry& entry, PodReading& reading) {
    const PodFindings& found = at_or_empty(*findings, entry.cgroup_id);
    if (snapshot.kind == ResourceKind::kDisk) reading.allowance.request = entry.pod.storage_request;
    const Quantity growth = growth_of(entry, gauge, found, probed);
    const auto holds = [this](Time time) { return time != Time{} && read_at_ - time < kWalkHolds; };
    const cgroups::Footprints* counted = holds(found.walk_ended)   ? &found.held
                                         : holds(found.counted_at) ? &found.held_at_least
                                                                   : nullptr;
    if (counted == nullptr && growth.count == 0) return;
    const Quantity held =
        counted != nullptr ? part_of(at_or_empty(*counted, gauge.device), snapshot.kind) : Quantity{};
    reading.usage =
        PodUsage{.held = held, .lingering = held, .kubelet_use = held, .growth_per_second = growth};
  });
  return snapshot;
}

}  // namespace plimsoll::daemon
