#include "agent/daemon/evict/soft_evictor.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "agent/daemon/evict/decision_record.h"
#include "agent/daemon/evict/recent.h"

namespace plimsoll::daemon {
namespace {

constexpr Duration kInterval = 1s;
// A budget may allow the eviction later, but asking each second would only load the API server.
constexpr Duration kRefusalHolds = 30s;

}  // namespace

void SoftEvictor::start() {
  if (parts_.settings.eviction_soft.empty()) return;
  if (parts_.cluster == nullptr)
    return spdlog::warn("eviction-soft needs the Eviction API, so without credentials it does nothing");
  stored_ = parts_.store.load<SoftEvictions>();
  for (const WallTime time : stored_.recent) cap_.count(steady_time_of(time));
  worker_.start("soft-line", [this] { return step(); });
}

void SoftEvictor::count_towards_cap(Time now) {
  cap_.count(now);
  add_recent(stored_.recent, WallClock::now(), parts_.settings.max_evictions_period);
  parts_.store.save(stored_).IgnoreError();
}

// As with kubelet, a soft line is for the node alone, not for the pods' parent cgroup.
std::optional<eviction::Shortage> SoftEvictor::assess(const Observation& observation) {
  const Snapshot& snapshot = observation.snapshot;
  if (snapshot.signals.empty()) return std::nullopt;
  const Reading& node = snapshot.signals.front();
  eviction::LineState& state = line_states_[node.signal];
  const auto shortage =
      eviction::assess(node, eviction::soft_lines_for(observation.table->lines[node.signal], node.capacity),
                       snapshot.time, state);
  if (state.below_since) {
    // The condition rises at once, before the grace period is over.
    last_shortage_[pressure_of(snapshot.kind)] = snapshot.time;
    parts_.on_shortage();
  }
  return shortage;
}

void SoftEvictor::add_what_the_guard_ignores(Snapshot& snapshot) const {
  const WallTime wall_now = WallClock::now();
  // A deleted pod's files outlast its place in the table.
  if (is_storage(snapshot.kind) && !asked_.empty()) snapshot.readiness = Readiness::kReliefUnderWay;
  for (PodReading& reading : snapshot.pods) {
    const Pod& pod = *reading.pod;
    if (asked_.contains(pod.uid)) reading.evicted_at = asked_.at(pod.uid);
    // A pod that is being deleted is relief on its way for as long as its grace period lasts.
    // Our own clock may be ahead of the API server's, which must not cut short the wait for our own victim.
    if (pod.deletion_due) {
      const Time due = snapshot.time - std::max<Duration>(wall_now - *pod.deletion_due, 0s);
      reading.evicted_at = std::max(due, reading.evicted_at.value_or(due));
    }
    if (reading.protection != Protection::kNone) continue;
    if (pod.opted_out_until > wall_now) reading.protection = Protection::kOptedOut;
    if (refused_.contains(pod.uid)) reading.protection = Protection::kRefused;
  }
}

Status SoftEvictor::ask(const Pod& pod, bool dry_run, Time now) {
  const Duration grace =
      std::min(pod.grace_period, parts_.settings.eviction_max_pod_grace_period.value_or(pod.grace_period));
  Status status = parts_.uplink.is_configured() ? parts_.uplink.evict(pod, grace, dry_run)
                                                : parts_.cluster->evict(pod, grace, dry_run);
  if (absl::IsNotFound(status) || absl::IsAborted(status)) {
    // It has been deleted already, so its memory is on its way.
    asked_[pod.uid] = now;
  } else if (!status.ok()) {
    if (!absl::IsUnavailable(status) && !absl::IsUnauthenticated(status)) refused_[pod.uid] = now;
    if (on_record_.insert(pod.uid).second)
      parts_.recorder.record(kind::kEvictionRefused, &pod, message_of(status));
  }
  return status;
}

void SoftEvictor::relieve(const Observation& observation, const eviction::Shortage& shortage) {
  const Snapshot& snapshot = observation.snapshot;
  const Time now = snapshot.time;
  const bool acting = parts_.mode.acting();
  const DecisionRecord record(observation, eviction::decide(snapshot, shortage, parts_.settings.ranking),
                              parts_.settings);
  const std::vector<eviction::Candidate>& victims = record.decision.victims;
  if (record.decision.verdict == eviction::Decision::Verdict::kNoCure &&
      on_record_.emplace(kind::kNoCure.name).second) {
    record.note_no_cure(parts_.recorder, acting);
  }
  if (acting && cap_.allows_at(victims.size(), now) > now) {
    if (on_record_.emplace(kind::kCapped.name).second)
      parts_.recorder.record(kind::kCapped, nullptr, explain_cap(parts_.settings));
    return;
  }
  // Part of a cure would harm a pod and mend nothing, so all must be allowed before any goes.
  const auto is_allowed = [&](const eviction::Candidate& victim) {
    return ask(*snapshot.pods[victim.index].pod, /*dry_run=*/true, now).ok();
  };
  if (acting && victims.size() > 1 && !std::ranges::all_of(victims, is_allowed)) return;
  for (const eviction::Candidate& victim : victims) {
    const Pod& pod = *snapshot.pods[victim.index].pod;
    const Status answer = acting ? ask(pod, /*dry_run=*/false, now) : absl::OkStatus();
    if (absl::IsUnavailable(answer)) unanswered_[pod.uid] = {pod, record.explain(victim), now};
    if (!answer.ok()) return;
    unanswered_.erase(pod.uid);
    asked_[pod.uid] = now;
    record.note_victim(parts_.recorder, victim, acting, WallClock::now());
    if (acting) count_towards_cap(now);
  }
}

void SoftEvictor::confirm_unanswered(Time now) {
  std::erase_if(unanswered_, [&](const auto& entry) {
    const auto& [uid, request] = entry;
    const std::optional<Pod> listed = parts_.view.pod(uid);
    if (listed && !listed->deletion_due) return now - request.asked_at >= eviction::kReliefDeadline;
    asked_[uid] = now;
    parts_.recorder.record(kind::kEvict, &request.pod,
                           request.message + " The request got no answer, and the pod was then deleted.");
    count_towards_cap(now);
    return true;
  });
}

void SoftEvictor::watch(Signal signal, bool may_evict) {
  const auto signals = parts_.observe(signal, /*with_pods=*/false);
  if (!signals.ok() || !assess(*signals) || !may_evict) return;
  auto observation = parts_.observe(signal, /*with_pods=*/true);
  if (const auto shortage = observation.ok() ? assess(*observation) : std::nullopt) {
    add_what_the_guard_ignores(observation->snapshot);
    relieve(*observation, *shortage);
  }
}

Duration SoftEvictor::step() {
  const Time now = Clock::now();
  std::erase_if(asked_, [now](const auto& entry) { return now - entry.second >= eviction::kReliefDeadline; });
  std::erase_if(refused_, [now](const auto& entry) { return now - entry.second >= kRefusalHolds; });
  const bool watched_before = std::exchange(watching_, parts_.view.health() == absl::OkStatus());
  // Stored or stale pods could lack an opt-out or a grace period. A table follows the watch within moments.
  const bool may_evict = watching_ && watched_before;
  if (may_evict) confirm_unanswered(now);
  for (const SignalFacts& facts : kSignals) {
    if (facts.signal == facts.node_level && parts_.settings.eviction_soft.contains(facts.name))
      watch(facts.signal, may_evict);
  }
  if (std::ranges::none_of(line_states_.values,
                           [](const auto& state) { return state.below_since.has_value(); }))
    on_record_.clear();
  return kInterval;
}

}  // namespace plimsoll::daemon
