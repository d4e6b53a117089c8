#include "agent/daemon/resize/cpu_reliever.h"

#include "agent/resize/ceiling.h"

namespace plimsoll::daemon {
namespace {

constexpr Duration kInterval = 250ms;
constexpr Duration kWaitAfterRefusal = 1min;

Millicores share_of(std::int64_t microseconds, Duration interval) {
  return 1000_mCPU * (static_cast<double>(microseconds) / 1e6 / seconds_in(interval));
}

}  // namespace

void CpuReliever::start() {
  worker_.start("cpu-relief", [this] { return step(); });
}

void CpuReliever::choose_tracks(const PodTable& table) {
  std::map<std::string, Track> chosen;
  for (const PodEntry& entry : table.pods) {
    const ResizeAccount account = parts_.ledger.account(entry.pod.uid);
    if (account.histories.empty() && !entry.pod.annotated(annotation::kCpuCeiling)) continue;
    const resize::Histories histories = histories_of(account, entry.pod);
    for (const RunningContainer& running : entry.containers) {
      const Container* container = entry.pod.find(running.name);
      if (container == nullptr || !container->resources.cpu.limit || container->role == Role::kInit) continue;
      const resize::History& history = histories.at(running.name);
      const Millicores limit = *container->resources.cpu.limit;
      const Millicores resting = history.resting.cpu.limit.value_or(limit);
      const auto ceiling = resize::cpu_ceiling(entry.pod, history);
      if (ceiling.ok() && !*ceiling && limit <= resting) continue;
      chosen.insert(tracks_.extract(running.id));
      Track& track = chosen[running.id];
      if (!track.stat)
        track = {entry.pod.uid, running.name, cgroups::File::for_reading(running.cgroup / "cpu.stat")};
      track.limits = {limit, resting, ceiling.value_or(std::nullopt).value_or(resting)};
      if (!std::exchange(track.complained, !ceiling.ok()) && !ceiling.ok() && parts_.mode.acting()) {
        parts_.recorder.record(kind::kResizeRefused, &entry.pod, message_of(ceiling.status()));
      }
    }
  }
  tracks_ = std::move(chosen);
}

void CpuReliever::sample(Track& track, Millicores node_idle, Duration interval, Time now) {
  std::array<char, 1024> buffer;
  const auto usage = cgroups::parse_cpu_stat(track.stat.read(buffer).value_or(""));
  const auto last = std::exchange(track.last, usage);
  if (!usage || !last || now < track.rest_until->load() || parts_.mode.paused) return;
  resize::CpuReading reading = track.limits;
  reading.node_idle = node_idle;
  reading.used = share_of(usage->used_microseconds - last->used_microseconds, interval);
  const std::int64_t periods = std::max<std::int64_t>(usage->periods - last->periods, 1);
  reading.throttled_share =
      static_cast<double>(usage->throttled_periods - last->throttled_periods) / static_cast<double>(periods);
  const auto limit = resize::relieved_limit(reading, parts_.settings.cpu_relief_hold, now, track.state);
  if (!limit) return;

  const auto wish = [name = track.container, seen = reading.limit, limit](const Pod& pod, const auto&,
                                                                          const auto&) {
    // Somebody has changed it since we looked, and knows better.
    const Container* container = pod.find(name);
    if (container == nullptr || container->resources.cpu.limit != seen) return resize::Wish{};
    return resize::Wish{{{name, {.cpu = resize::limit_moved_to(*limit, pod)}}}};
  };
  const Order order{.pod_uid = track.pod_uid, .cause = resize::Cause::kCpuRelief, .wish = wish};
  jobs_.start(
      fmt::format("cpu {} {}", track.pod_uid, track.container), [this, order, rest_until = track.rest_until] {
        *rest_until = Time::max();
        const Outcome::End end = pipeline_.resize(order).end;
        *rest_until =
            Clock::now() +
            (end == Outcome::End::kDone || end == Outcome::End::kUnchanged ? kInterval : kWaitAfterRefusal);
      });
}

Duration CpuReliever::step() {
  if (const TablePointer table = parts_.directory.table(); table != chosen_from_.lock()) {
    chosen_from_ = table;
    choose_tracks(*table);
  }
  if (tracks_.empty()) return Worker::kUntilPoked;
  const Time now = Clock::now();
  const Duration interval = now - sampled_at_;
  if (interval < kInterval) return kInterval - interval;
  sampled_at_ = now;
  std::array<char, 256> buffer;
  const auto idle = cgroups::parse_idle_microseconds(node_stat_.read(buffer).value_or(""));
  const auto idle_before = std::exchange(idle_microseconds_, idle);
  if (!idle || !idle_before) return kInterval;
  for (auto& [id, track] : tracks_) sample(track, share_of(*idle - *idle_before, interval), interval, now);
  return kInterval;
}

}  // namespace plimsoll::daemon
