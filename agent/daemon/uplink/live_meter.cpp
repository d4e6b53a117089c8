#include "agent/daemon/uplink/live_meter.h"

#include <algorithm>
#include <array>

namespace plimsoll::daemon {
namespace {

using cgroups::File;

constexpr Duration kShortestWindow = 2s;
// As long as the kernel's average of a stall.
constexpr Duration kThrottlingSpan = 10s;
constexpr Duration kUsualCpuPeriod = 100ms;
// Half of what the aggregator takes from a node. A node with very many containers reports less often.
constexpr Bytes kMostEachSecond = 32_KiB;

std::optional<double> stall_in(const File& pressure) {
  std::array<char, 256> buffer;
  return cgroups::parse_stall_percent(pressure.read(buffer).value_or(""));
}

}  // namespace

std::int64_t LiveMeter::CpuGauge::Change::nanocores() const {
  return static_cast<std::int64_t>(static_cast<double>(usage.used_microseconds) * 1000 / seconds_in(time));
}

bool LiveMeter::CpuGauge::read(Time now, Duration keep) {
  std::array<char, 1024> buffer;
  const auto usage = cgroups::parse_cpu_stat(stat_.read(buffer).value_or(""));
  if (!usage) return false;
  readings_.push_back({now, *usage});
  while (readings_.size() > 2 && now - readings_[1].at >= keep) readings_.pop_front();
  return readings_.size() > 1;
}

LiveMeter::CpuGauge::Change LiveMeter::CpuGauge::over(Duration span) const {
  const Reading& last = readings_.back();
  const Reading& first = *std::ranges::min_element(
      readings_.begin(), readings_.end() - 1, {},
      [&](const Reading& reading) { return std::chrono::abs(last.at - reading.at - span); });
  return {{.used_microseconds = last.usage.used_microseconds - first.usage.used_microseconds,
           .periods = last.usage.periods - first.usage.periods,
           .throttled_periods = last.usage.throttled_periods - first.usage.throttled_periods},
          last.at - first.at};
}

LiveMeter::ContainerGauges::ContainerGauges(const cgroups::Path& cgroup)
    : cpu(cgroup),
      memory(cgroup),
      cpu_pressure(File::for_reading(cgroup / "cpu.pressure")),
      memory_pressure(File::for_reading(cgroup / "memory.pressure")) {}

LiveMeter::LiveMeter(Duration window, const cgroups::Path& root, std::function<Time()> clock)
    : window_(std::max(window, kShortestWindow)),
      clock_(std::move(clock)),
      node_cpu_(root),
      node_memory_(File::for_reading(root / "memory.stat")) {}

// The root has no memory.current, so kubelet takes its anonymous and file pages for that.
void LiveMeter::read_node(v1::LiveUsage& usage) {
  if (!node_cpu_.read(clock_(), window_)) return;
  std::array<char, 4096> buffer;
  const std::string_view stat = node_memory_.read(buffer).value_or("");
  const auto anonymous = cgroups::find_counter(stat, "anon");
  const auto file = cgroups::find_counter(stat, "file");
  const auto memory = anonymous && file ? cgroups::parse_memory_stat(stat, *anonymous + *file) : std::nullopt;
  if (!memory) return;
  const CpuGauge::Change cpu = node_cpu_.over(window_);
  usage.set_window_milliseconds(static_cast<std::uint32_t>(cpu.time / 1ms));
  usage.mutable_node()->set_cpu_nanocores(cpu.nanocores());
  usage.mutable_node()->set_working_set_bytes(memory->working_set());
}

bool LiveMeter::read_container(ContainerGauges& gauges, v1::LiveCgroup& usage) const {
  if (!gauges.cpu.read(clock_(), std::max(window_, kThrottlingSpan))) return false;
  const auto memory = gauges.memory.usage();
  if (!memory) return false;
  usage.set_cpu_nanocores(gauges.cpu.over(window_).nanocores());
  usage.set_working_set_bytes(memory->working_set());
  // The kernel counts no period while a cgroup is idle, which would make one short burst look like a siege.
  const CpuGauge::Change cpu = gauges.cpu.over(kThrottlingSpan);
  const auto periods = std::max<std::int64_t>({cpu.usage.periods, cpu.time / kUsualCpuPeriod, 1});
  usage.set_throttled_percent(100 * static_cast<float>(cpu.usage.throttled_periods) /
                              static_cast<float>(periods));
  if (const auto stall = stall_in(gauges.cpu_pressure))
    usage.set_cpu_stall_percent(static_cast<float>(*stall));
  if (const auto stall = stall_in(gauges.memory_pressure))
    usage.set_memory_stall_percent(static_cast<float>(*stall));
  return true;
}

std::optional<v1::LiveUsage> LiveMeter::read(const PodTable& table) {
  const Time began = clock_();
  v1::LiveUsage usage;
  usage.set_window_milliseconds(static_cast<std::uint32_t>(window_ / 1ms));
  read_node(usage);
  std::map<std::string, ContainerGauges> known = std::exchange(containers_, {});
  for (const PodEntry& entry : table.pods) {
    v1::LivePod pod;
    bool is_whole = !entry.containers.empty();
    for (const RunningContainer& container : entry.containers) {
      containers_.insert(known.extract(container.id));
      ContainerGauges& gauges = containers_.try_emplace(container.id, container.cgroup).first->second;
      v1::LiveCgroup& measured = *pod.add_containers();
      measured.set_name(container.name);
      is_whole = read_container(gauges, measured) && is_whole;
    }
    if (!is_whole) continue;
    pod.set_namespace_name(entry.pod.namespace_name);
    pod.set_name(entry.pod.name);
    *usage.add_pods() = std::move(pod);
  }
  const Bytes size{static_cast<std::int64_t>(usage.ByteSizeLong())};
  const auto rationed = std::chrono::duration_cast<Duration>(1s * (size / kMostEachSecond));
  // However slow the reading was, the uplink's other messages get their turn.
  due_ = std::max(began + std::max(window_ / 2, rationed), clock_() + window_ / 4);
  return usage.has_node() || !usage.pods().empty() ? std::optional(std::move(usage)) : std::nullopt;
}

}  // namespace plimsoll::daemon
