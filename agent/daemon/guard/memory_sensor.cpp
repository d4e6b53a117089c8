#include "agent/daemon/guard/memory_sensor.h"

#include <unistd.h>

#include <algorithm>

namespace plimsoll::daemon {
namespace {

using cgroups::File;

// /proc/zoneinfo has about 100 bytes for each CPU in each zone of each NUMA node.
std::size_t buffer_size() { return (32 << 10) + (4 << 10) * ::sysconf(_SC_NPROCESSORS_CONF); }

// Above this, neither a line nor kubelet's figure is in play, so a rough reading will do.
Quantity comfortable_level(const eviction::Lines& lines) {
  return std::max(lines.highest(), lines.kubelet_line) * 2 + 256_MiB;
}

std::int64_t limit_hits(const File& events) {
  std::array<char, 256> buffer;
  const std::string_view text = events.read(buffer).value_or("");
  return cgroups::find_counter(text, "high").value_or(0) + cgroups::find_counter(text, "max").value_or(0);
}

}  // namespace

MemorySensor::MemorySensor(const cgroups::Path& proc)
    : meminfo_(File::for_reading(proc / "meminfo")),
      vmstat_(File::for_reading(proc / "vmstat")),
      zoneinfo_(File::for_reading(proc / "zoneinfo")),
      buffer_(buffer_size()) {}

void MemorySensor::Level::judge(Time now, Bytes unreclaimable, Reading& reading) {
  reading.thrashing = thrash.thrashing();
  growth.judge(now, unreclaimable, reading);
}

// After a large free, recent kernels keep up to an eighth of memory on these lists for many seconds. Leaving
// that out would make one eviction look like no help, and cause a second.
Bytes MemorySensor::surplus_on_free_lists() {
  const auto lists = cgroups::parse_zoneinfo(zoneinfo_.read_to_end(buffer_).value_or(""));
  if (!lists) return {};
  on_free_lists_ = Bytes{lists->held};
  return (on_free_lists_ - std::min(Bytes{lists->resting_size}, free_list_baseline_)).at_least_zero();
}

void MemorySensor::expect_freed_memory(Time now) {
  free_list_baseline_ = std::min(free_list_baseline_, on_free_lists_);
  expected_at_ = now;
}

std::optional<Reading> MemorySensor::read_node(const eviction::LineSettings& settings, Time now, bool exact) {
  const auto info = cgroups::parse_meminfo(meminfo_.read(buffer_).value_or(""));
  if (!info) return std::nullopt;
  Reading reading{.signal = Signal::kMemory,
                  .capacity = {info->total},
                  .available = {info->available},
                  .kubelet_available = {info->total - info->anonymous - info->shared - info->active_file}};
  const eviction::Lines lines = eviction::lines_for(settings, reading.capacity);
  const bool under_a_line = reading.available < lines.highest();
  // A victim has had time to stop, and what it freed shows in the plain figure.
  if (!under_a_line && now - expected_at_ > 3s) free_list_baseline_ = {cgroups::kUnlimited};
  if (under_a_line || exact) reading.available += surplus_on_free_lists();

  // Thrashing matters only once kubelet's figure is low, and /proc/vmstat is long.
  if (node_.thrash.due(now)) {
    const bool matters = exact || reading.kubelet_available < comfortable_level(lines);
    if (const auto counters =
            matters ? cgroups::parse_vmstat(vmstat_.read_to_end(buffer_).value_or("")) : std::nullopt) {
      const std::int64_t reclaimed = counters->reclaimed_for_node;
      // Whatever was taken at a cgroup's own limit may explain as many refaults.
      node_.thrash.add(now, std::exchange(node_.reclaim_count, reclaimed) != reclaimed,
                       Bytes{counters->refaulted - counters->reclaimed_for_cgroups});
    } else {
      node_.thrash = {};
    }
  }
  node_unreclaimable_ = {info->anonymous + info->shared + info->kernel};
  node_.judge(now, node_unreclaimable_, reading);
  return reading;
}

std::optional<Reading> MemorySensor::read_parent(const PodTable& table, Bytes node_capacity, Time now,
                                                 bool exact) {
  const ParentHandle* parent = table.parent_handle.get();
  const auto limit = parent != nullptr ? parent->limit.read_number() : std::nullopt;
  // With nothing reserved, the node runs out first.
  if (!limit || Bytes{*limit} > node_capacity - 1_MiB) return std::nullopt;
  const auto current = parent->meter.current();
  if (!current) return std::nullopt;
  const Bytes capacity{*limit};
  const Bytes uncharged = capacity - Bytes{*current};
  Reading reading{Signal::kAllocatableMemory, capacity, uncharged, uncharged};
  if (!exact && reading.available > comfortable_level(table.lines_for(reading))) {
    parent_.thrash = {};
    return reading;
  }
  const auto usage = parent->meter.usage();
  if (!usage) return std::nullopt;
  reading.available = (capacity - Bytes{usage->unreclaimable()}).at_least_zero();
  reading.kubelet_available = (capacity - Bytes{usage->working_set()}).at_least_zero();
  if (parent_.thrash.due(now)) {
    // The refaults are this level's only if its own limit was hit more often than the pods' limits were.
    const std::int64_t lead = 2 * limit_hits(parent->own_events) - limit_hits(parent->all_events);
    parent_.thrash.add(now, std::exchange(parent_.reclaim_count, lead) < lead, Bytes{usage->refaulted});
  }
  parent_.judge(now, Bytes{usage->unreclaimable()}, reading);
  return reading;
}

void MemorySensor::read_signals(const PodTable& table, Time now, bool exact, Snapshot& snapshot) {
  snapshot.time = now;
  snapshot.signals.clear();
  const auto node = read_node(table.lines[Signal::kMemory], now, exact);
  if (!node) return;
  snapshot.signals.push_back(*node);
  if (const auto parent = read_parent(table, as_bytes(node->capacity), now, exact))
    snapshot.signals.push_back(*parent);
}

void MemorySensor::read_pods(const PodTable& table, Snapshot& snapshot) {
  measure_pods(table, snapshot, [now = snapshot.time](const PodEntry& entry, PodReading& reading) {
    reading.allowance = {entry.memory.request, entry.memory.limit};
    const auto usage = entry.handle->meter.usage();
    if (!usage) return;
    const Quantity held{usage->unreclaimable()};
    reading.usage = PodUsage{.held = held,
                             .lingering = {usage->shared},
                             .kubelet_use = {usage->working_set()},
                             .growth_per_second = entry.handle->trend.sustained(now, held)};
  });
}

Bytes MemorySensor::unused_requests(const PodTable& table) {
  Bytes unused;
  for (const PodEntry& entry : table.pods) {
    const Bytes held{entry.handle->last_usage.value_or(cgroups::MemoryUsage{}).unreclaimable()};
    if (!entry.pod.finished) unused += (entry.memory.request.value_or(Bytes{}) - held).at_least_zero();
  }
  return unused;
}

void MemorySensor::sample_pods(const PodTable& table, Time now) {
  constexpr Duration kWhenStill = 5s;
  constexpr Duration kOldestUsage = 30s;
  const bool moved = std::abs((node_unreclaimable_ - unreclaimable_when_sampled_).count) > (1_MiB).count;
  const bool due = now - sampled_at_ >= (moved ? eviction::kGrowthSpacing : kWhenStill);
  if (due) {
    sampled_at_ = now;
    unreclaimable_when_sampled_ = node_unreclaimable_;
  }
  for (const PodEntry& entry : table.pods) {
    PodHandle& handle = *entry.handle;
    if (!due && handle.last_read != Time{}) continue;
    // memory.stat costs many times more than memory.current, and most pods are still most of the time.
    const bool still = handle.last_usage && now - handle.last_read < kOldestUsage &&
                       handle.meter.current() == handle.last_usage->current;
    if (!still) {
      handle.last_usage = handle.meter.usage();
      handle.last_read = now;
    }
    if (handle.last_usage) handle.trend.add(now, Bytes{handle.last_usage->unreclaimable()});
  }
}

}  // namespace plimsoll::daemon
