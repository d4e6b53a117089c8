#include "agent/daemon/evict/soft_evictor.h"

#include <spdlog/spdlog.h>

#include "agent/daemon/evict/decision_record.h"

namespace plimsoll::daemon {
namespace {

constexpr Duration kInterval = 1s;
// A budget may allow the eviction later, but asking each second would only load the API server.
constexpr Duration kRefusalHolds = 30s;

}  // namespace

void SoftEvictor::start() {
  if (!eviction::for_memory(parts_.settings.eviction_soft)) return;
  if (parts_.cluster == nullptr)
    return spdlog::warn("eviction-soft needs the Eviction API, so without credentials it does nothing");
  worker_.start("soft-line", [this] { return step(); });
}

// As with kubelet, a soft line is for the node alone, not for the pods' parent cgroup.
std::optional<eviction::Shortage> SoftEvictor::assess(const Observation& observation) {
  const Snapshot& snapshot = observation.snapshot;
  if (snapshot.signals.empty()) return std::nullopt;
  const MemoryReading& node = snapshot.signals.front();
  const auto shortage = eviction::assess(
      node, eviction::soft_lines_for(observation.table->lines, node.capacity), snapshot.time, line_state_);
  if (line_state_.below_since) {
    // The condition rises at once, before the grace period is over.
    last_shortage_ = snapshot.time;
    parts_.on_shortage();
  } else {
    on_record_.clear();
  }
  return shortage;
}

void SoftEvictor::add_what_the_guard_ignores(Snapshot& snapshot) const {
  const WallTime wall_now = WallClock::now();
  for (PodReading& reading : snapshot.pods) {
    const Pod& pod = *reading.pod;
    if (asked_.contains(pod.uid)) reading.evicted_at = asked_.at(pod.uid);
    // A pod that is being deleted is relief on its way for as long as its grace period lasts.
    if (pod.deletion_due)
      reading.evicted_at = snapshot.time - std::max<Duration>(wall_now - *pod.deletion_due, 0s);
    if (reading.protection != Protection::kNone) continue;
    if (pod.opted_out_until > wall_now) reading.protection = Protection::kOptedOut;
    if (refused_.contains(pod.uid)) reading.protection = Protection::kRefused;
  }
}

Status SoftEvictor::ask(const Pod& pod, bool dry_run, Time now) {
  const Duration grace =
      std::min(pod.grace_period, parts_.settings.eviction_max_pod_grace_period.value_or(pod.grace_period));
  Status status = parts_.cluster->evict(pod, grace, dry_run);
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
    if (acting && !ask(pod, /*dry_run=*/false, now).ok()) return;
    asked_[pod.uid] = now;
    if (acting) cap_.count(now);
    record.note_victim(parts_.recorder, victim, acting, WallClock::now());
  }
}

Duration SoftEvictor::step() {
  const Time now = Clock::now();
  std::erase_if(asked_, [now](const auto& entry) { return now - entry.second >= eviction::kReliefDeadline; });
  std::erase_if(refused_, [now](const auto& entry) { return now - entry.second >= kRefusalHolds; });
  const bool watched_before = std::exchange(watching_, parts_.view.health() == absl::OkStatus());
  const auto signals = parts_.guard.observe(/*with_pods=*/false);
  if (!signals.ok() || !assess(*signals)) return kInterval;
  // Stored or stale pods could lack an opt-out or a grace period. A table follows the watch within moments.
  if (!watching_ || !watched_before) return kInterval;
  auto observation = parts_.guard.observe(/*with_pods=*/true);
  if (const auto shortage = observation.ok() ? assess(*observation) : std::nullopt) {
    add_what_the_guard_ignores(observation->snapshot);
    relieve(*observation, *shortage);
  }
  return kInterval;
}

}  // namespace plimsoll::daemon
