#include "agent/aggregator/history/census.h"

#include "agent/aggregator/history/database.h"
#include "agent/api/amounts.h"
#include "agent/api/fleet.pb.h"

namespace plimsoll::aggregator {
namespace {

// How long a node that has fallen silent stays on show.
constexpr Duration kSilentNodeStays = 1h;
// How long a workload that ran once is remembered, in case its name comes again.
constexpr Duration kOneOffStays = 24h;

NodeState state_of(const std::string& name, WallTime arrived, const v1::NodeUsage& usage) {
  NodeState state{.name = name,
                  .last_seen = arrived,
                  .mode = usage.mode(),
                  .cpu_capacity = {usage.capacity().cpu_millicores()},
                  .cpu_requested = {usage.requested().cpu_millicores()},
                  .cpu_used = {usage.used().cpu_millicores()},
                  .memory_capacity = {usage.capacity().memory_bytes()},
                  .memory_requested = {usage.requested().memory_bytes()},
                  .memory_used = {usage.used().memory_bytes()},
                  .pressure = usage.pressure()};
  if (usage.has_available_bytes()) state.memory_available = Bytes{usage.available_bytes()};
  if (usage.has_memory_stall_percent()) state.memory_stall_percent = usage.memory_stall_percent();
  return state;
}

bool ran_short(const v1::ContainerUsage& usage) { return usage.oom_kills() > 0 || usage.rescues() > 0; }

void add_usage(Series& series, WallTime time, const v1::ContainerUsage& usage, Duration chart_step) {
  const Resources resources = api::resources_of(usage.requests(), usage.limits());
  recommend::Sample sample{.time = time, .throttled = usage.throttled()};
  sample.starting = usage.starting();
  if (usage.has_cpu_cores()) sample.cpu_cores = usage.cpu_cores();
  if (usage.has_memory_peak_bytes()) sample.memory_peak = Bytes{usage.memory_peak_bytes()};
  series.add(sample, &resources, chart_step);
  if (ran_short(usage))
    series.add({time, Bytes{usage.short_at_bytes()}}, usage.oom_kills(), usage.rescues(), resources,
               chart_step);
}

void add_health(PodHealth& health, WallTime time, const v1::PodUsage& pod, bool is_whole) {
  if (is_whole) health.throttled = 0;
  for (const v1::ContainerUsage& usage : pod.containers()) {
    if (usage.oom_kills() > 0) health.last_oom_kill = time;
    if (usage.rescues() > 0) health.last_rescue = time;
    health.throttled = std::max<double>(health.throttled, usage.throttled());
  }
}

// A kind that is not Kubernetes' own may make an object for each run, as CI systems do.
bool is_one_off(const Key& key, const Profile& profile) {
  const std::string kind = key.workload.substr(0, key.workload.find('/'));
  if (kind == "Deployment" || kind == "StatefulSet" || kind == "DaemonSet" || kind == "CronJob") return false;
  return kind == "Pod" || kind == "Job" || profile.last_seen - profile.first_seen < kOneOffStays;
}

void drop_replicas(Census::Node& node) {
  for (const Census::Replica& replica : node.running) --replica.entry->second.profile.replicas;
  node.running.clear();
}

}  // namespace

Series* Census::find_or_add(const Key& key) {
  if (const auto found = all.find(key); found != all.end()) return &found->second;
  if (all.size() >= kMostKeys) {
    ++refused_samples;
    return nullptr;
  }
  Series& series = all[key];
  series.id = ++last_series_id;
  series.profile.estimator = recommend::Estimator(options.method);
  return &series;
}

void Census::add(std::int64_t number, const std::string& name, WallTime arrived, const v1::Summary& summary,
                 std::vector<Key>& short_keys) {
  const WallTime time = from_unix(summary.unix_seconds());
  const bool is_whole = summary.has_node();
  Node& node = nodes[name];
  decltype(node.health) earlier_health;
  if (is_whole) {
    node.state = state_of(name, arrived, summary.node());
    node.due = arrived + std::max<Duration>(3s * summary.node().interval_seconds(), 1min);
    drop_replicas(node);
    earlier_health.swap(node.health);
  }
  for (const v1::PodUsage& pod : summary.pods()) {
    node.health.insert(earlier_health.extract(pod.uid()));
    add_health(node.health[pod.uid()], time, pod, is_whole);
    const std::size_t running_before = node.running.size();
    for (const v1::ContainerUsage& usage : pod.containers()) {
      const Key key{pod.namespace_name(), pod.workload(), usage.name()};
      Series* series = find_or_add(key);
      if (series == nullptr) continue;
      if (number > series->saved_through) add_usage(*series, time, usage, options.chart_step);
      if (ran_short(usage)) short_keys.push_back(key);
      if (!is_whole || usage.ended()) continue;
      ++series->profile.replicas;
      node.running.push_back({all.find(key),
                              {usage.requests().cpu_millicores()},
                              {usage.requests().memory_bytes()},
                              node.running.size() == running_before});
    }
    if (node.running.size() > running_before) ++node.state.pods;
  }
}

void Census::expire_nodes(WallTime now) {
  for (auto& [name, node] : nodes) {
    if (now <= node.due) continue;
    drop_replicas(node);
    node.health.clear();
  }
  std::erase_if(nodes, [now](const auto& entry) { return now > entry.second.due + kSilentNodeStays; });
}

bool Census::may_forget(const Key& key, const Series& series, WallTime now) const {
  if (series.profile.replicas > 0) return false;
  const Duration idle = now - series.profile.last_seen;
  const bool one_off = is_one_off(key, series.profile);
  return idle > options.retention || (one_off && (idle > kOneOffStays || all.size() > kMostKeys / 2));
}

}  // namespace plimsoll::aggregator
