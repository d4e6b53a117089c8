#include "agent/daemon/guard/guard.h"

#include <algorithm>

namespace plimsoll::daemon {
namespace {

using eviction::Decision;
using eviction::Shortage;

// A shortage that lasts is decided on again only when it has changed, or after a while.
bool is_news(const Shortage& now, const std::optional<Shortage>& before, Duration since) {
  const Quantity notable = kind_of(now.signal) == ResourceKind::kMemory ? 4_MiB : Quantity{8};
  return !before || now.signal != before->signal || now.trigger != before->trigger ||
         now.available <= before->available - notable || since >= 250ms;
}

}  // namespace

Guard::Guard(const Settings& settings, const Mode& mode, const Warden& warden, ebpf::Probes* probes,
             GuardLink& link)
    : ranking_(settings.ranking),
      mode_(mode),
      warden_(warden),
      probes_(probes),
      link_(link),
      cap_(settings.max_evictions, settings.max_evictions_period) {
  poller_.watch(link_.command_bell.descriptor(), EPOLLIN, kByCommand);
  if (probes_ != nullptr) poller_.watch(probes_->wakeup_descriptor(), EPOLLIN, kByProbe);
}

void Guard::run(const std::stop_token& stop) {
  const std::stop_callback wake(stop, [this] { link_.command_bell.ring(); });
  DutyCycle duty;
  for (std::uint32_t causes = kByCommand; !stop.stop_requested();) {
    const Time start = Clock::now();
    warden_.beat(start);
    const Time due = pass(causes, start);
    if (const Duration rest = duty.rest_after(start, Clock::now()); rest > 0s)
      std::this_thread::sleep_for(rest);
    causes = poller_.wait(due - Clock::now());
    if (causes == 0) ++link_.timer_wakeups;
    if ((causes & kByProbe) != 0) ++link_.probe_wakeups;
    if ((causes & (kByVictim | kByBrake)) != 0) ++link_.event_wakeups;
  }
}

Time Guard::pass(std::uint32_t causes, Time now) {
  if ((causes & kByProbe) != 0) probes_->consume_wakeups();
  if ((causes & kByCommand) != 0) link_.command_bell.silence();
  link_.commands.receive_all([&](const Command& command) { obey(command, now); });
  if (mode_.acting()) evictor_.stop_pretending();

  const bool margin_lasts = watch_memory(now).margin_lasts;
  // Memory can ask for a pass every millisecond, and PIDs need not be read that often.
  const bool forks_probed = probes_ != nullptr && probes_->watches_forks();
  if (now >= pids_due_ || (forks_probed && probes_->forks_have_fired())) {
    watch_pids(now);
    const Pace pace = pace_of(pids_, forks_probed, false);
    if (forks_probed) probes_->wake_after_forks(pace.step.count);
    pids_due_ = now + pace.timer;
  }
  Time due = std::min({evictor_.tend(margin_lasts, now), lifter_.tend(causes, now), pids_due_});
  const Pace pace = pace_of(memory_, probes_ != nullptr, evictor_.any_stopping());
  if (probes_ != nullptr) probes_->wake_after_charges(pace.step.count);

  // Nothing below is urgent.
  ask_for_cache(now);
  link_.capped = Clock::now() < std::ranges::max(capped_until_.values);
  sensor_.sample_pods(*table_, now);
  pid_sensor_.sample_pods(*table_, now);
  for (const command::Observe& request : std::exchange(observers_, {})) observe(request, Clock::now());
  link_.reports.discard_received();
  for (; !backlog_.empty() && link_.reports.send(backlog_.front()); backlog_.pop_front())
    link_.report_bell.ring();
  if (!backlog_.empty()) due = std::min(due, now + 10ms);
  return std::min(due, now + pace.timer);
}

void Guard::obey(const Command& command, Time now) {
  std::visit(Overloaded{[&](const TablePointer& table) {
                          table_ = table;
                          // It may bring new lines, or the pods' parent.
                          pids_due_ = now;
                        },
                        [&](const BrakesPointer& brakes) { lifter_.replace(brakes); },
                        [&](const command::Hold& hold) { evictor_.hold(hold.uid); },
                        [&](const command::Release& release) { evictor_.release(release.uid); },
                        [&](const command::Observe& request) { observers_.push_back(request); },
                        [&](const command::CarryOut& order) { carry_out(order); },
                        [&](const command::EnforceLimit& order) { enforce(order); },
                        [&](const command::CountEviction& eviction) { cap_.count(eviction.time); }},
             command);
  evictor_.adopt_held(table_, now);
}

void Guard::observe(const command::Observe& request, Time now) {
  const bool memory = request.kind == ResourceKind::kMemory;
  Observation observation{.table = table_, .minute = (memory ? memory_ : pids_).minute.seconds()};
  Snapshot& snapshot = observation.snapshot;
  if (memory) {
    sensor_.read_signals(*table_, now, /*exact=*/true, snapshot);
  } else {
    pid_sensor_.read_signals(*table_, now, snapshot);
  }
  if (request.with_pods && !memory) PidSensor::read_pods(*table_, snapshot);
  if (request.with_pods && memory) sensor_.read_pods(*table_, snapshot);
  report(report::Observed{request.ticket, std::move(observation)});
}

Guard::Assessment Guard::assess(const Snapshot& snapshot) {
  Assessment all;
  for (const Reading& reading : snapshot.signals) {
    const eviction::Lines lines = table_->lines_for(reading);
    all.worst = eviction::worse_of(
        all.worst, eviction::assess(reading, lines, snapshot.time, line_states_[reading.signal]));
    all.margin_lasts = all.margin_lasts && eviction::margin_lasts(reading, lines);
  }
  return all;
}

bool Guard::is_due(Watch& watch, const std::optional<Shortage>& shortage) {
  const Time now = watch.snapshot.time;
  if (!shortage) watch.decided.reset();
  if (!shortage || !is_news(*shortage, watch.decided, now - watch.decided_at)) return false;
  watch.decided = shortage;
  watch.decided_at = now;
  link_.last_shortage[pressure_of(watch.snapshot.kind)] = now;
  return !mode_.acting() || now >= capped_until_[pressure_of(watch.snapshot.kind)];
}

Guard::Assessment Guard::watch_memory(Time now) {
  Snapshot& snapshot = memory_.snapshot;
  sensor_.read_signals(*table_, now, /*exact=*/false, snapshot);
  if (!snapshot.signals.empty())
    memory_.minute.add(now, eviction::effective_available(snapshot.signals.front()));
  const Assessment assessment = assess(snapshot);
  if (is_due(memory_, assessment.worst)) {
    sensor_.read_pods(*table_, snapshot);
    relieve(memory_, assessment);
  }
  return assessment;
}

void Guard::watch_pids(Time now) {
  Snapshot& snapshot = pids_.snapshot;
  pid_sensor_.read_signals(*table_, now, snapshot);
  if (!snapshot.signals.empty())
    pids_.minute.add(now, std::ranges::min(snapshot.signals, {}, &Reading::available).available);
  if (!is_due(pids_, assess(snapshot).worst)) return;
  PidSensor::read_pods(*table_, snapshot);
  // A victim's tasks can vanish between the two readings, and would then count neither as free nor as due.
  pid_sensor_.read_signals(*table_, now, snapshot);
  if (const Assessment assessment = assess(snapshot); assessment.worst) relieve(pids_, assessment);
}

void Guard::relieve(const Watch& watch, const Assessment& assessment) {
  Decision decision = eviction::decide(watch.snapshot, *assessment.worst, ranking_);
  link_.decision_time = Clock::now() - watch.snapshot.time;
  const bool acting = mode_.acting();
  if (!carry_out(table_, decision, assessment.margin_lasts, acting)) return;
  Observation observation{table_, watch.snapshot, watch.minute.seconds()};
  if (decision.victims.empty() && watch.snapshot.kind == ResourceKind::kPids && probes_ != nullptr)
    observation.outsider = probes_->busiest_outsider(0, /*by_bytes=*/false);
  report(report::Decided{std::move(observation), std::move(decision), acting});
}

bool Guard::carry_out(const TablePointer& table, const Decision& decision, bool margin_lasts, bool acting) {
  const Time now = Clock::now();
  const Pressure pressure = pressure_of(kind_of(decision.shortage.signal));
  if (decision.verdict == Decision::Verdict::kNoCure) {
    std::optional<Time>& reported_at = no_cure_reported_at_[pressure];
    if (!table->complete || (reported_at && now - *reported_at < 1min)) return false;
    reported_at = now;
    return true;
  }
  std::vector<EntryPointer> victims;
  victims.reserve(decision.victims.size());
  for (const eviction::Candidate& victim : decision.victims)
    victims.push_back(share_entry(table, &table->pods[victim.index]));
  if (!evict(victims, pressure, margin_lasts, acting)) return false;
  if (acting && decision.shortage.signal == Signal::kMemory) sensor_.expect_freed_memory(now);
  return true;
}

bool Guard::evict(std::span<const EntryPointer> victims, Pressure pressure, bool margin_lasts, bool acting) {
  const Time now = Clock::now();
  // Another thread's choice is stale if one of them has gone since.
  const auto has_gone = [](const EntryPointer& victim) { return victim->handle->evicted_at().has_value(); };
  if (victims.empty() || std::ranges::any_of(victims, has_gone) || (acting && now < capped_until_[pressure]))
    return false;
  // Part of a cure would harm pods and mend nothing.
  if (const Time allowed_at = cap_.allows_at(victims.size(), now); acting && allowed_at > now) {
    capped_until_[pressure] = allowed_at;
    link_.capped = true;
    report(report::Capped{});
    return false;
  }
  for (const EntryPointer& victim : victims) {
    if (acting) {
      evictor_.evict(victim, margin_lasts, now);
      cap_.count(now);
    } else {
      evictor_.pretend(victim, now);
    }
  }
  return true;
}

void Guard::carry_out(const command::CarryOut& order) {
  const bool acting = mode_.acting();
  if (carry_out(order.observation.table, order.decision, order.margin_lasts, acting))
    report(report::Decided{order.observation, order.decision, acting});
}

void Guard::enforce(const command::EnforceLimit& order) {
  if (const bool acting = mode_.acting();
      evict({&order.victim, 1}, Pressure::kDisk, /*margin_lasts=*/true, acting))
    report(report::LimitEnforced{order.victim, order.message, acting});
}

Pace Guard::pace_of(const Watch& watch, bool has_probe, bool victim_stopping) const {
  Pace pace;
  for (const Reading& reading : watch.snapshot.signals)
    pace = quicker_of(pace, pace_for(reading, table_->lines_for(reading), has_probe, victim_stopping));
  return pace;
}

void Guard::ask_for_cache(Time now) {
  Bytes cold_cache;
  for (const Reading& reading : memory_.snapshot.signals)
    cold_cache = std::max(cold_cache, eviction::cache_to_reclaim(reading, table_->lines_for(reading)));
  if (cold_cache >= 16_MiB && table_->beside_kubelet && mode_.acting() && now - reclaim_asked_at_ >= 250ms) {
    reclaim_asked_at_ = now;
    report(report::CacheToReclaim{cold_cache});
  }
}

Lifter::Room Guard::room_for_lifts() {
  Snapshot exact;
  sensor_.read_signals(*table_, memory_.snapshot.time, /*exact=*/true, exact);
  std::optional<Bytes> margin;
  for (const Reading& reading : exact.signals) {
    const Bytes spare = eviction::spare_memory(reading, table_->lines_for(reading));
    margin = std::min(spare, margin.value_or(spare));
  }
  // Pods have a right to the rest of their requests, and would cause an eviction by taking it.
  return {margin.value_or(Bytes{}) - MemorySensor::unused_requests(*table_), table_->node.spare_memory};
}

void Guard::report(Report message) {
  if (backlog_.empty() && link_.reports.send(message)) return link_.report_bell.ring();
  // Only evictions and rescues must get through. The rest repeats by itself.
  if (std::holds_alternative<report::Decided>(message) ||
      std::holds_alternative<report::LimitEnforced>(message) ||
      std::holds_alternative<report::Braked>(message)) {
    backlog_.push_back(std::move(message));
  }
}

}  // namespace plimsoll::daemon
