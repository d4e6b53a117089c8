#include "agent/daemon/uplink/usage_meter.h"

#include <unistd.h>

#include <array>

#include "agent/api/amounts.h"
#include "agent/api/fleet.pb.h"

namespace plimsoll::daemon {
namespace {

// A container's files go when it does, and many end young, so those are read often.
constexpr Duration kYoung = 10s;
constexpr Duration kYoungSpacing = 250ms;
constexpr Duration kSpacing = 15s;
constexpr Duration kStartUp = 5min;
// A mean over less would be mostly noise.
constexpr Duration kShortestCpuTime = 500ms;

// Programs need some cache to run from. But it fills whatever limit it is given, so counting all of it would
// raise the advice without end.
Bytes with_cache(Bytes unreclaimable) { return unreclaimable * 1.25 + 32_MiB; }

std::optional<std::int64_t> kills_in(const cgroups::File& events) {
  std::array<char, 256> buffer;
  return cgroups::find_counter(events.read(buffer).value_or(""), "oom_kill");
}

std::optional<Bytes> number_in(const cgroups::Path& file) {
  const auto number = cgroups::File::for_reading(file).read_number();
  return number && *number != cgroups::kUnlimited ? std::optional(Bytes{*number}) : std::nullopt;
}

void set_capacity(const PodTable& table, v1::NodeUsage& node) {
  Millicores cpu;
  Bytes memory;
  for (const PodEntry& entry : table.pods) {
    if (entry.pod.finished) continue;
    const Resources total = total_resources(entry.pod);
    cpu += *total.cpu.request;
    memory += *total.memory.request;
  }
  api::set_amounts(*node.mutable_requested(), cpu, memory);
  api::set_amounts(*node.mutable_capacity(), Millicores{1000 * ::sysconf(_SC_NPROCESSORS_ONLN)},
                   Bytes{::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE)});
}

}  // namespace

UsageMeter::Run::Run(const RunningContainer& container, Time now, bool is_fresh)
    : memory(container.cgroup),
      cpu(cgroups::File::for_reading(container.cgroup / "cpu.stat")),
      events(cgroups::File::for_reading(container.cgroup / "memory.events")) {
  if (is_fresh) {
    began = now;
    return;
  }
  // An old peak may have been cache that has since gone.
  memory.sample(/*may_skip=*/false);
  kills_before = kills_in(events).value_or(0);
}

// False if its cgroup has gone.
bool UsageMeter::read(Account& account, Time now) {
  Run& run = *account.run;
  Period& period = account.period;
  std::array<char, 1024> buffer;
  const auto cpu = cgroups::parse_cpu_stat(run.cpu.read(buffer).value_or(""));
  const auto high = run.memory.sample(/*may_skip=*/false);
  if (!cpu || !high) return false;
  if (run.cpu_before) {
    period.cpu.used_microseconds += cpu->used_microseconds - run.cpu_before->used_microseconds;
    period.cpu.periods += cpu->periods - run.cpu_before->periods;
    period.cpu.throttled_periods += cpu->throttled_periods - run.cpu_before->throttled_periods;
    period.cpu_time += now - run.read_at;
  }
  period.peak =
      std::max({period.peak.value_or(Bytes{}), *high, std::min(run.memory.working_set(), with_cache(*high))});
  period.starting = period.starting || (run.began && now - *run.began < kStartUp);
  account.highest = std::max(account.highest, *period.peak);
  run.cpu_before = cpu;
  run.read_at = now;
  return true;
}

// The pod's cgroup outlasts the container's, and knows the last moments of one that was alone in it.
void UsageMeter::end_run(Account& account, const PodEntry* entry, Time now) {
  const std::optional<Time> began = account.run->began;
  if (entry != nullptr && entry->pod.containers.size() <= 1 && !account.ended && began &&
      now - *began < kStartUp) {
    account.period.peak = std::max(account.period.peak, PeakGauge(entry->cgroup).sample(/*may_skip=*/false));
    account.period.starting = true;
    account.highest = std::max(account.highest, account.period.peak.value_or(Bytes{}));
  }
  account.run.reset();
  account.ended = now;
}

UsageMeter::PodAccount& UsageMeter::follow(const PodEntry& entry, Time now) {
  PodAccount& pod = pods_[entry.pod.uid];
  pod.namespace_name = entry.pod.namespace_name;
  pod.name = entry.pod.name;
  pod.workload = entry.pod.workload;
  for (const Container& container : entry.pod.containers) {
    Account& account = pod.containers[container.name];
    account.resources = container.resources;
    const RunningContainer* running = entry.running(container.name);
    if (running == nullptr || running->id == account.last_id) continue;
    if (account.run) end_run(account, &entry, now);
    account.last_id = running->id;
    account.run.emplace(*running, now, /*is_fresh=*/seen_all_);
  }
  for (auto& [name, account] : pod.containers) {
    if (account.run && entry.running(name) == nullptr && !read(account, now)) end_run(account, &entry, now);
  }
  return pod;
}

Duration UsageMeter::look(const PodTable& table, Time now, bool at_all) {
  const std::scoped_lock lock(mutex_);
  for (const PodEntry& entry : table.pods) follow(entry, now);
  seen_all_ = seen_all_ || table.complete;
  Duration wait = kSpacing;
  for (auto& [uid, pod] : pods_) {
    for (auto& [name, account] : pod.containers) {
      if (!account.run) continue;
      const Run& run = *account.run;
      const Duration spacing = run.began && now - *run.began < kYoung ? kYoungSpacing : kSpacing;
      wait = std::min(wait, spacing);
      if ((at_all || now - run.read_at >= spacing * 3 / 4) && !read(account, now))
        end_run(account, table.find(uid), now);
    }
  }
  return wait;
}

// Its own cgroup has gone. It is the one that has just ended or, if it was never seen, the only one that is
// not running and whose limit the pod has reached.
UsageMeter::Account* UsageMeter::likely_victim(PodAccount& pod, const PodEntry& entry, Time now) {
  const auto pod_peak = number_in(entry.cgroup / "memory.peak");
  std::vector<Account*> idle;
  for (auto& [name, account] : pod.containers) {
    if (!account.run) idle.push_back(&account);
  }
  if (idle.size() > 1 && pod_peak) {
    std::erase_if(idle,
                  [&](const Account* account) { return account->resources.memory.limit > *pod_peak * 1.05; });
  }
  if (idle.empty()) return nullptr;
  Account* latest = std::ranges::max(idle, {}, &Account::ended);
  return idle.size() == 1 || (latest->ended && now - *latest->ended < 2s) ? latest : nullptr;
}

bool UsageMeter::note_kills(const PodEntry& entry, std::int64_t kills, bool at_limit, Time now) {
  const std::scoped_lock lock(mutex_);
  PodAccount& pod = follow(entry, now);
  const auto pod_limit = number_in(entry.cgroup / "memory.max");
  const auto charge = [&](Account& account, std::int64_t count) {
    const auto own_limit = account.resources.memory.limit;
    const auto limit = own_limit && pod_limit ? std::min(own_limit, pod_limit) : own_limit;
    account.shortage.kills += static_cast<std::uint32_t>(count);
    account.shortage.at = std::max(account.shortage.at, at_limit && limit ? *limit : account.highest);
  };
  std::int64_t unexplained = kills;
  for (auto& [name, account] : pod.containers) {
    if (account.run && !read(account, now)) end_run(account, &entry, now);
    const auto own = account.run ? kills_in(account.run->events) : std::nullopt;
    if (!own || *own == account.run->kills_before) continue;
    const std::int64_t count = std::min(unexplained, *own - account.run->kills_before);
    account.run->kills_before += count;
    unexplained -= count;
    if (count > 0) charge(account, count);
  }
  Account* victim = unexplained > 0 ? likely_victim(pod, entry, now) : nullptr;
  if (victim != nullptr) charge(*victim, unexplained);
  return victim != nullptr || unexplained < kills;
}

bool UsageMeter::note_rescue(const std::string& pod_uid, const std::string& container, Bytes limit) {
  const std::scoped_lock lock(mutex_);
  const auto pod = pods_.find(pod_uid);
  if (pod == pods_.end()) return false;
  Shortage& shortage = pod->second.containers[container].shortage;
  ++shortage.rescues;
  shortage.at = std::max(shortage.at, limit);
  return true;
}

// `fill` gives false for a container of which it has nothing to say.
template <class Filler>
void UsageMeter::take(v1::Summary& summary, Filler fill) {
  for (auto& [uid, pod] : pods_) {
    v1::PodUsage out;
    for (auto& [name, account] : pod.containers) {
      v1::ContainerUsage usage;
      const Shortage shortage = std::exchange(account.shortage, {});
      if (!fill(account, usage) && shortage.kills + shortage.rescues == 0) continue;
      const auto& [cpu, memory] = account.resources;
      usage.set_name(name);
      api::set_amounts(*usage.mutable_requests(), cpu.request, memory.request);
      api::set_amounts(*usage.mutable_limits(), cpu.limit, memory.limit);
      usage.set_oom_kills(shortage.kills);
      usage.set_rescues(shortage.rescues);
      usage.set_short_at_bytes(shortage.at.count);
      usage.set_ended(!account.run);
      *out.add_containers() = std::move(usage);
    }
    if (out.containers().empty()) continue;
    out.set_uid(uid);
    out.set_namespace_name(pod.namespace_name);
    out.set_name(pod.name);
    out.set_workload(pod.workload);
    *summary.add_pods() = std::move(out);
  }
}

void UsageMeter::take_usage(const PodTable& table, v1::Summary& summary) {
  const std::scoped_lock lock(mutex_);
  double cores = 0;
  Bytes memory;
  take(summary, [&](Account& account, v1::ContainerUsage& usage) {
    const Period period = std::exchange(account.period, {});
    if (period.peak) usage.set_memory_peak_bytes(period.peak->count);
    if (period.cpu_time >= kShortestCpuTime) {
      usage.set_cpu_cores(static_cast<float>(1us * period.cpu.used_microseconds / (period.cpu_time * 1.0)));
      usage.set_throttled(static_cast<float>(period.cpu.throttled_periods) /
                          static_cast<float>(std::max<std::int64_t>(period.cpu.periods, 1)));
    }
    usage.set_starting(period.starting);
    if (account.run) {
      cores += usage.cpu_cores();
      memory += account.run->memory.working_set();
    }
    return period.peak.has_value();
  });
  api::set_amounts(*summary.mutable_node()->mutable_used(), 1000_mCPU * cores, memory);
  set_capacity(table, *summary.mutable_node());
  std::erase_if(pods_, [&table](const auto& entry) { return table.find(entry.first) == nullptr; });
}

void UsageMeter::take_shortages(v1::Summary& summary) {
  const std::scoped_lock lock(mutex_);
  take(summary, [](const Account&, const v1::ContainerUsage&) { return false; });
}

}  // namespace plimsoll::daemon
