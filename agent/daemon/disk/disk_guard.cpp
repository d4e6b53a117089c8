#include "agent/daemon/disk/disk_guard.h"

#include <algorithm>

#include "agent/daemon/guard/realtime.h"

namespace plimsoll::daemon {
namespace {

using eviction::kStockHolds;
using eviction::Shortage;

// Measuring begins this long before a line would be crossed, so that its results are there in time.
constexpr Duration kLead = 30s;
constexpr Duration kBetweenDecisions = 20ms;

bool has_disk_lines(const PodTable& table) {
  return std::ranges::any_of(kSignals, [&table](const SignalFacts& facts) {
    return is_storage(facts.kind) && table.lines[facts.signal] != eviction::LineSettings{};
  });
}

// When the oldest of the pods' latest walks began. The clock's start if one has had none.
Time walked_since(const PodTable& table, const Findings& findings) {
  Time oldest = Time::max();
  for (const PodEntry& entry : table.pods) {
    const auto found = findings.find(entry.cgroup_id);
    oldest = std::min(oldest, found == findings.end() ? Time{} : found->second.walk_began);
  }
  return oldest;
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

void DiskGuard::note(const report::Decided& decided) {
  if (!decided.acted || !is_storage(decided.observation.snapshot.kind)) return;
  for (const eviction::Candidate& victim : decided.decision.victims)
    sweeper_.clear_after(decided.observation.table->pods[victim.index].pod.uid);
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
  episodes_.end_all_but(under_a_line, now);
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

  if ((hard || soft) && episodes_.note_shortage(gauge.device, now)) measured_at_[gauge.device] = now;
  for (const PodEntry& entry : table.pods) {
    if (const auto evicted_at = entry.handle->evicted_at())
      episodes_.note_victim(gauge.device, *evicted_at, now);
  }
  if (hard || soft) {
    const Quantity line = std::max(hard_lines.line, soft ? soft_lines.line : Quantity{});
    work_on(table, gauge, line + soft_lines.minimum_reclaim + growth * seconds_in(eviction::kHorizon), now);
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

void DiskGuard::work_on(const PodTable& table, const Gauge& gauge, Quantity goal, Time now) {
  Time& measured_at = measured_at_[gauge.device];
  if (now - measured_at >= DiskSensor::kWalkHolds / 2) measured_at = now;
  surveyor_.measure(measured_at);
  sweeper_.restock(kStockHolds / 2);
  if (parts_.mode.acting() && has_leftovers(sweeper_.stock(), gauge))
    sweeper_.sweep(gauge.reading.signal,
                   {table.directories[gauge.reading.signal], holds_images(gauge), goal});
}

bool DiskGuard::holds_images(const Gauge& gauge) const {
  const auto images = sensor_.gauges().find(Signal::kImageFs);
  return images != sensor_.gauges().end() && images->second.device == gauge.device;
}

bool DiskGuard::has_leftovers(const Sweeper::Stock& stock, const Gauge& gauge) const {
  return stock.containers || (stock.images && holds_images(gauge));
}

Observation DiskGuard::observation_of(const TablePointer& table, const Gauge& gauge, bool with_pods) const {
  const std::shared_ptr<const Findings> findings = surveyor_.findings();
  Observation observation{table, sensor_.snapshot(*table, gauge, with_pods ? findings.get() : nullptr),
                          gauge.minute.seconds()};
  Snapshot& snapshot = observation.snapshot;
  const Sweeper::Stock stock = sweeper_.stock();
  const eviction::Groundwork groundwork{.stock_taken_at = stock.taken_at,
                                        .has_leftovers = has_leftovers(stock, gauge),
                                        .may_remove = parts_.mode.acting(),
                                        .removed_at = stock.removed_at,
                                        .walked_since = walked_since(*table, *findings),
                                        .untraced_growth = snapshot.outside_growth_per_second.count > 0};
  snapshot.readiness = episodes_.readiness(gauge.device, groundwork, snapshot.time);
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
         walked_since(*parts_.directory.table(), *surveyor_.findings()) < asked_at)
    std::this_thread::sleep_for(2ms);
}

}  // namespace plimsoll::daemon
