#include "agent/daemon/disk/disk_guard.h"

#include <algorithm>

#include "agent/daemon/guard/realtime.h"

namespace plimsoll::daemon {
namespace {

using eviction::Shortage;

// Measuring begins this long before a line would be crossed, so that its results are there in time.
constexpr Duration kLead = 30s;
constexpr Duration kStockHolds = 10s;
// The runtime deletes a removed container's layer in the background.
constexpr Duration kCollection = 10s;
// Unmounting a layer first writes out all that is dirty on its disk.
constexpr Duration kSlowestTeardown = 90s;
constexpr Duration kBetweenDecisions = 20ms;
// Logs and open files are followed only once a disk is filling, so their trends need this long to catch up.
constexpr Duration kAttribution = 5s;

bool has_disk_lines(const PodTable& table) {
  return std::ranges::any_of(kSignals, [&table](const SignalFacts& facts) {
    return is_storage(facts.kind) && table.lines[facts.signal] != eviction::LineSettings{};
  });
}

bool all_walked(const PodTable& table, const Findings& findings, Time since) {
  return std::ranges::all_of(table.pods, [&](const PodEntry& entry) {
    return findings.contains(entry.cgroup_id) && findings.at(entry.cgroup_id).walk_began >= since;
  });
}

Quantity deficit_of(const Shortage& shortage) {
  return shortage.threshold + shortage.minimum_reclaim - shortage.available;
}

}  // namespace

DiskGuard::DiskGuard(Parts parts)
    : parts_(std::move(parts)),
      surveyor_({parts_.directory, parts_.recorder, [this] { worker_.poke(); },
                 [this](const EntryPointer& victim, const std::string& message) {
                   parts_.guard.send(command::EnforceLimit{victim, message});
                 }}),
      sweeper_({parts_.mode, parts_.runtime, parts_.directory, parts_.view, parts_.recorder,
                [this] { worker_.poke(); }}),
      sensor_(parts_.probes) {}

void DiskGuard::start() {
  surveyor_.start();
  sweeper_.start();
  const auto step = [this, started = false]() mutable {
    // The guard reports it if this is not allowed.
    if (!std::exchange(started, true)) become_realtime(kDiskGuardPriority).IgnoreError();
    std::unique_lock lock(mutex_);
    const Time start = Clock::now();
    const Duration wait = pass(start);
    lock.unlock();
    std::this_thread::sleep_for(duty_.rest_after(start, Clock::now()));
    return wait;
  };
  worker_.start("disk-guard", step, parts_.probes != nullptr ? parts_.probes->disk_wakeup_descriptor() : -1);
}

void DiskGuard::stop() {
  worker_.stop();
  surveyor_.stop();
  sweeper_.stop();
}

void DiskGuard::poke() const {
  worker_.poke();
  surveyor_.poke();
}

Duration DiskGuard::pass(Time now) {
  if (parts_.probes != nullptr) parts_.probes->consume_disk_wakeups();
  const TablePointer table = parts_.directory.table();
  if (!has_disk_lines(*table)) return Worker::kUntilPoked;
  sensor_.read(*table, now);

  // Signals that share a filesystem are one shortage, and the deepest stands for them.
  std::map<std::pair<cgroups::Device, ResourceKind>, Shortage> shortages;
  std::set<cgroups::Device> under_a_line;
  std::map<ResourceKind, Pace> paces{{ResourceKind::kDisk, {.timer = 5s}},
                                     {ResourceKind::kInodes, {.timer = 5s}}};
  Duration timer = parts_.settings.eviction_soft.empty() ? 5s : 1s;
  for (const auto& [signal, gauge] : sensor_.gauges()) {
    if (const auto shortage = watch(*table, gauge, now)) {
      Shortage& worst = shortages.try_emplace({gauge.device, kind_of(signal)}, *shortage).first->second;
      if (deficit_of(*shortage) > deficit_of(worst)) worst = *shortage;
      if (gauge.reading.sustained_growth_per_second.count > 0) timer = kBetweenDecisions;
    }
    if (states_[signal].hard.below_since || states_[signal].soft.below_since)
      under_a_line.insert(gauge.device);
    Pace& pace = paces[kind_of(signal)];
    pace = quicker_of(
        pace, pace_for(gauge.reading, table->lines_for(gauge.reading), parts_.probes != nullptr, false));
    timer = std::min(timer, pace.timer);
  }
  // A prompt kill leaves the level right at the line. Wobbling over it must not make us forget the victim.
  std::erase_if(episodes_, [&](const auto& entry) {
    victim_at_ = std::max(victim_at_, entry.second.victim_at);
    return !under_a_line.contains(entry.first) && entry.second.victim_at < now;
  });
  for (const auto& [where, shortage] : shortages)
    relieve(table, sensor_.gauges().at(shortage.signal), shortage);
  if (parts_.probes != nullptr)
    parts_.probes->wake_after_writes(paces[ResourceKind::kDisk].step.count,
                                     paces[ResourceKind::kInodes].step.count);
  if (!shortages.empty() && now - last_shortage_.exchange(now) > 1s) parts_.on_shortage();
  // So that we know which images are new.
  if (table->complete) sweeper_.restock(5min);
  return timer;
}

std::optional<Shortage> DiskGuard::watch(const PodTable& table, const Gauge& gauge, Time now) {
  const Reading& reading = gauge.reading;
  LineStates& states = states_[reading.signal];
  const eviction::Lines hard_lines = table.lines_for(reading);
  const eviction::Lines soft_lines = eviction::soft_lines_for(table.lines[reading.signal], reading.capacity);
  const auto hard = eviction::assess(reading, hard_lines, now, states.hard);
  const auto soft = eviction::assess(reading, soft_lines, now, states.soft);
  const Quantity growth = reading.sustained_growth_per_second;
  if (growth.count > 0 &&
      reading.available - growth * seconds_in(kLead) < std::max(hard_lines.line, soft_lines.line))
    prepare(gauge, now);

  if (hard || soft) {
    Episode& current = episodes_[gauge.device];
    // Under kubelet's line shortages come and go, and nothing is measured between them.
    if (now - std::exchange(current.short_at, now) > kAttribution) current.began = current.measured_at = now;
  }
  const auto episode = episodes_.find(gauge.device);
  if (episode == episodes_.end()) return hard;
  for (const PodEntry& entry : table.pods) {
    const std::optional<Time> evicted_at = entry.handle->evicted_at();
    if (!evicted_at || *evicted_at < episode->second.began) continue;
    // The wait for its files starts over for as long as the victim is still there.
    const Time seen_at = std::min(now, *evicted_at + kSlowestTeardown);
    episode->second.victim_at = std::max(episode->second.victim_at.value_or(seen_at), seen_at);
  }
  // With its runaway gone, an inherited line shows no shortage, but the victim's files are still ours to
  // clear.
  if (hard || soft || (states.hard.below_since && episode->second.awaits_teardown(now))) {
    const Quantity line = std::max(hard_lines.line, soft ? soft_lines.line : Quantity{});
    work_on(episode->second, table, gauge,
            line + soft_lines.minimum_reclaim + growth * seconds_in(eviction::kHorizon), now);
  }
  return hard;
}

void DiskGuard::prepare(const Gauge& gauge, Time now) {
  const bool probed = sensor_.is_probed(gauge.device);
  surveyor_.follow(probed ? std::optional(sensor_.suspects()) : std::nullopt);
  sweeper_.restock(kStockHolds / 2);
  // Without the probes, only walks show who makes many small files.
  if (!probed && now - walks_asked_at_ >= eviction::kGrowthSpacing) surveyor_.measure(walks_asked_at_ = now);
}

void DiskGuard::work_on(Episode& episode, const PodTable& table, const Gauge& gauge, Quantity goal,
                        Time now) {
  if (now - episode.measured_at >= DiskSensor::kWalkHolds / 2) episode.measured_at = now;
  surveyor_.measure(episode.measured_at);
  sweeper_.restock(episode.awaits_teardown(now) ? 1s : kStockHolds / 2);
  const Sweeper::Stock stock = sweeper_.stock();
  if (parts_.mode.acting() && (stock.containers || (stock.images && holds_images(gauge))))
    sweeper_.sweep(gauge.reading.signal,
                   {table.directories[gauge.reading.signal], holds_images(gauge), goal});
}

bool DiskGuard::holds_images(const Gauge& gauge) const {
  const auto images = sensor_.gauges().find(Signal::kImageFs);
  return images != sensor_.gauges().end() && images->second.device == gauge.device;
}

Readiness DiskGuard::readiness(const PodTable& table, const Gauge& gauge, const Findings& findings,
                               const Snapshot& snapshot) const {
  const Time now = snapshot.time;
  const auto episode = episodes_.find(gauge.device);
  if (episode == episodes_.end() || episode->second.awaits_teardown(now)) return Readiness::kReliefUnderWay;
  const Sweeper::Stock stock = sweeper_.stock();
  const bool may_sweep =
      now - stock.taken_at > kStockHolds || stock.containers || (stock.images && holds_images(gauge));
  if (may_sweep && parts_.mode.acting()) return Readiness::kReliefUnderWay;
  const Time began = episode->second.began;
  if (stock.removed_at >= began && now - stock.removed_at < kCollection) return Readiness::kReliefUnderWay;
  // Even in a new shortage, an earlier victim's files may be on their way out.
  if (victim_at_ && now - *victim_at_ < eviction::kReliefDeadline) return Readiness::kUnmeasured;
  if (snapshot.outside_growth_per_second.count > 0 && now - began < kAttribution)
    return Readiness::kUnmeasured;
  // A pod that takes longer than this to measure is not known to help.
  return now - began >= eviction::kReliefDeadline || all_walked(table, findings, began)
             ? Readiness::kReady
             : Readiness::kUnmeasured;
}

Observation DiskGuard::observation_of(const TablePointer& table, const Gauge& gauge, bool with_pods) const {
  const std::shared_ptr<const Findings> findings = surveyor_.findings();
  Observation observation{table, sensor_.snapshot(*table, gauge, with_pods ? findings.get() : nullptr),
                          gauge.minute.seconds()};
  observation.snapshot.readiness = readiness(*table, gauge, *findings, observation.snapshot);
  return observation;
}

void DiskGuard::relieve(const TablePointer& table, const Gauge& gauge, const Shortage& shortage) {
  Time& decided_at = states_[shortage.signal].decided_at;
  if (Clock::now() - decided_at < kBetweenDecisions) return;
  decided_at = Clock::now();
  Observation observation = observation_of(table, gauge, /*with_pods=*/true);
  eviction::Decision decision = eviction::decide(observation.snapshot, shortage, parts_.settings.ranking);
  if (decision.victims.empty()) {
    if (decision.verdict != eviction::Decision::Verdict::kNoCure) return;
    if (parts_.probes != nullptr)
      observation.outsider =
          parts_.probes->busiest_outsider(gauge.device, kind_of(shortage.signal) == ResourceKind::kDisk);
  }
  parts_.guard.send(
      command::CarryOut{std::move(observation), std::move(decision),
                        eviction::margin_lasts(gauge.reading, table->lines_for(gauge.reading))});
}

std::vector<Reading> DiskGuard::readings() {
  const std::scoped_lock lock(mutex_);
  sensor_.read(*parts_.directory.table(), Clock::now());
  std::vector<Reading> all;
  all.reserve(sensor_.gauges().size());
  for (const auto& [signal, gauge] : sensor_.gauges()) all.push_back(gauge.reading);
  return all;
}

Result<Observation> DiskGuard::observe(Signal signal, bool with_pods) {
  const std::scoped_lock lock(mutex_);
  const TablePointer table = parts_.directory.table();
  sensor_.read(*table, Clock::now());
  if (!sensor_.gauges().contains(signal))
    return absl::NotFoundError(fmt::format("{} is not watched on this node", name_of(signal)));
  return observation_of(table, sensor_.gauges().at(signal), with_pods);
}

void DiskGuard::measure_pods() {
  const Time asked_at = Clock::now();
  surveyor_.measure(asked_at);
  while (Clock::now() - asked_at < 3s &&
         !all_walked(*parts_.directory.table(), *surveyor_.findings(), asked_at))
    std::this_thread::sleep_for(2ms);
}

}  // namespace plimsoll::daemon
