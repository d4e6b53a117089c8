#include "agent/daemon/guard/guard.h"

#include <algorithm>

#include "agent/daemon/guard/pace.h"

namespace plimsoll::daemon {
namespace {

using eviction::Decision;
using eviction::Shortage;

// A shortage that lasts is decided on again only when it has changed, or after a while.
bool is_news(const Shortage& now, const std::optional<Shortage>& before, Duration since) {
  return !before || now.signal != before->signal || now.trigger != before->trigger ||
         now.available <= before->available - 4_MiB || since >= 250ms;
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

  sensor_.read_signals(*table_, now, /*exact=*/false, snapshot_);
  std::optional<Shortage> worst;
  bool margin_lasts = true;

  Bytes cold_cache;
  for (const MemoryReading& reading : snapshot_.signals) {
    const eviction::Lines lines = eviction::lines_for(table_->lines, reading.capacity);
    const auto shortage =
        eviction::assess(reading, lines, now, line_states_[static_cast<std::size_t>(reading.signal)]);
    worst = eviction::worse_of(worst, shortage);
    if (reading.signal == Signal::kMemory) minute_.add(now, eviction::effective_available(reading));
    margin_lasts = margin_lasts && eviction::margin_lasts(reading, lines);

    cold_cache = std::max(cold_cache, eviction::cache_to_reclaim(reading, lines));
  }
  if (!worst) {
    decided_.reset();
  } else if (is_news(*worst, decided_, now - decided_at_)) {
    relieve(*worst, margin_lasts);
  }
  Time due = std::min(evictor_.tend(margin_lasts, now), lifter_.tend(causes, now));

  Pace pace;
  for (const MemoryReading& reading : snapshot_.signals) {
    const Pace own = pace_for(reading, eviction::lines_for(table_->lines, reading.capacity),
                              probes_ != nullptr, evictor_.any_stopping());
    pace = {std::min(pace.timer, own.timer), std::min(pace.charges, own.charges)};
  }
  if (probes_ != nullptr) probes_->wake_after_charges(pace.charges.count);

  // Nothing below is urgent.
  if (cold_cache >= 16_MiB && table_->beside_kubelet && mode_.acting() && now - reclaim_asked_at_ >= 250ms) {
    reclaim_asked_at_ = now;
    report(report::CacheToReclaim{cold_cache});
  }
  if (now >= capped_until_) link_.capped = false;
  sensor_.sample_pods(*table_, now);
  for (const command::Observe& request : std::exchange(observers_, {})) observe(request, Clock::now());
  link_.reports.discard_received();
  for (; !backlog_.empty() && link_.reports.send(backlog_.front()); backlog_.pop_front())
    link_.report_bell.ring();
  if (!backlog_.empty()) due = std::min(due, now + 10ms);
  return std::min(due, now + pace.timer);
}

void Guard::obey(const Command& command, Time now) {
  std::visit(Overloaded{[&](const TablePointer& table) { table_ = table; },
                        [&](const BrakesPointer& brakes) { lifter_.replace(brakes); },
                        [&](const command::Hold& hold) { evictor_.hold(hold.uid); },
                        [&](const command::Release& release) { evictor_.release(release.uid); },
                        [&](const command::Observe& request) { observers_.push_back(request); },
                        [&](const command::CountEviction& eviction) { cap_.count(eviction.time); }},
             command);
  evictor_.adopt_held(table_, now);
}

void Guard::observe(const command::Observe& request, Time now) {
  Observation observation{.table = table_, .minute = minute_.seconds()};
  sensor_.read_signals(*table_, now, /*exact=*/true, observation.snapshot);
  if (request.with_pods) {
    sensor_.read_pods(*table_, observation.snapshot);
    // A rehearsal: it times a whole decision, and keeps that code in memory.
    eviction::decide(observation.snapshot, Shortage{.threshold = 1_GiB}, ranking_);
    link_.decision_time = Clock::now() - now;
  }
  report(report::Observed{request.ticket, std::move(observation)});
}

void Guard::relieve(const Shortage& shortage, bool margin_lasts) {
  const Time now = snapshot_.time;
  decided_ = shortage;
  decided_at_ = now;
  link_.last_shortage = now;
  const bool acting = mode_.acting();
  if (acting && link_.capped) return;
  sensor_.read_pods(*table_, snapshot_);
  Decision decision = eviction::decide(snapshot_, shortage, ranking_);
  link_.decision_time = Clock::now() - now;

  // Part of a cure would harm pods and mend nothing.
  if (const Time allowed_at = cap_.allows_at(decision.victims.size(), now); acting && allowed_at > now) {
    capped_until_ = allowed_at;
    link_.capped = true;
    return report(report::Capped{});
  }
  for (const eviction::Candidate& candidate : decision.victims) {
    const EntryPointer victim = share_entry(table_, &table_->pods[candidate.index]);
    if (!acting) {
      evictor_.pretend(victim, now);
      continue;
    }
    evictor_.evict(victim, margin_lasts, now);
    cap_.count(now);
    if (shortage.signal == Signal::kMemory) sensor_.expect_freed_memory(now);
  }
  const bool no_cure = decision.verdict == Decision::Verdict::kNoCure && table_->complete &&
                       (!no_cure_reported_at_ || now - *no_cure_reported_at_ >= 1min);
  if (no_cure) no_cure_reported_at_ = now;
  if (no_cure || !decision.victims.empty())
    report(report::Decided{{table_, snapshot_, minute_.seconds()}, std::move(decision), acting});
}

Lifter::Room Guard::room_for_lifts() {
  Snapshot exact;
  sensor_.read_signals(*table_, snapshot_.time, /*exact=*/true, exact);
  std::optional<Bytes> margin;
  for (const MemoryReading& reading : exact.signals) {
    const Bytes spare = eviction::spare_memory(reading, eviction::lines_for(table_->lines, reading.capacity));
    margin = std::min(spare, margin.value_or(spare));
  }
  // Pods have a right to the rest of their requests, and would cause an eviction by taking it.
  return {margin.value_or(Bytes{}) - MemorySensor::unused_requests(*table_), table_->node.spare_memory};
}

void Guard::report(Report message) {
  if (backlog_.empty() && link_.reports.send(message)) return link_.report_bell.ring();
  // Only evictions and rescues must get through. The rest repeats by itself.
  if (std::holds_alternative<report::Decided>(message) || std::holds_alternative<report::Braked>(message)) {
    backlog_.push_back(std::move(message));
  }
}

}  // namespace plimsoll::daemon
