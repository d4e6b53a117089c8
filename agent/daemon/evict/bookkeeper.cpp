#include "agent/daemon/evict/bookkeeper.h"

#include <spdlog/spdlog.h>

#include "agent/daemon/evict/decision_record.h"
#include "agent/daemon/evict/recent.h"
#include "cgroups/note.h"

namespace plimsoll::daemon {
namespace {

constexpr const char* kNote = "user.plimsoll.eviction";
constexpr Duration kVictimsHeadStart = 20ms;
// Kubelet compares its own view of each pod with the API server's every 10 s, and may undo our mark until
// then.
constexpr Duration kKubeletReconcile = 15s;
// After its teardown, kubelet never takes a reason on, and insisting would be an endless fight.
constexpr int kMostMarksAfterTeardown = 3;
// A pod that runs again this long after its eviction began is no longer the cause of anything.
constexpr Duration kStaleIntent = 10min;

// A pod that may not be marked is never replaced, and holding it down for ever would be worse than a restart.
constexpr Duration kLongestDenial = 30s;

// To the millisecond, as it is stored, so that the Event has the same name after a restart.
WallTime storable_time() { return std::chrono::floor<std::chrono::milliseconds>(WallClock::now()); }

Pod pod_of(const std::string& uid, const EvictionIntent& intent) {
  return {.uid = uid, .namespace_name = intent.namespace_name, .name = intent.name};
}

// It needs no disk, so it is in place within moments of the kill, and outlasts a lost state file.
// With no kubelet a cgroup outlives its pod and may hold the next one, which a note would condemn.
EvictionIntent leave_note(const PodEntry& victim, std::string message, WallTime time) {
  const Pod& pod = victim.pod;
  EvictionIntent intent{pod.namespace_name, pod.name, pod.owner, std::move(message), time};
  if (pod.owner == Owner::kKubelet) cgroups::write_note(victim.cgroup, kNote, encode_note(intent));
  return intent;
}

void remove_note(const EntryPointer& entry) {
  if (entry) cgroups::remove_note(entry->cgroup, kNote);
}

void add_notes(const PodTable& table, EvictionIntents& intents) {
  for (const PodEntry& entry : table.pods) {
    // With its state, the daemon may have lost a victim's priority.
    const bool evictable = entry.protection == Protection::kNone ||
                           entry.protection == Protection::kUnknownPriority ||
                           entry.protection == Protection::kFinished;
    if (!evictable || entry.handle->evicted_at()) continue;
    const auto noted = decode_note<EvictionIntent>(cgroups::read_note(entry.cgroup, kNote).value_or(""));
    if (noted && intents.by_uid.try_emplace(entry.pod.uid, *noted).second)
      intents.recent.push_back(noted->time);
  }
  std::ranges::sort(intents.recent);
}

bool has_processes(const EntryPointer& entry) {
  return entry &&
         cgroups::is_populated(cgroups::File::for_reading(entry->cgroup / "cgroup.events")).value_or(false);
}

}  // namespace

void Bookkeeper::start() {
  if (parts_.settings.dry_run) return;
  resume(parts_.store.load<EvictionIntents>());
  saver_.start("evict-store",
               [this] { return parts_.store.save(intents_.get()).ok() ? Worker::kUntilPoked : 10s; });
  worker_.start("bookkeeper", [this] { return step(); });
}

void Bookkeeper::stop() {
  worker_.stop();
  saver_.stop();
  if (!parts_.settings.dry_run) parts_.store.save(intents_.get()).IgnoreError();
}

void Bookkeeper::resume(EvictionIntents stored) {
  add_notes(*parts_.directory.table(), stored);
  for (const WallTime time : stored.recent) parts_.guard.send(command::CountEviction{steady_time_of(time)});
  const WallTime now = WallClock::now();
  std::erase_if(stored.by_uid, [&](const auto& entry) {
    const auto& [uid, intent] = entry;
    const Pod pod = pod_of(uid, intent);
    const EntryPointer victim = parts_.directory.find(uid);
    const bool stale = std::chrono::abs(now - intent.time) > kStaleIntent && has_processes(victim);
    if (stale || (intent.owner == Owner::kKubelet && parts_.cluster == nullptr)) {
      spdlog::warn(
          "giving up the unfinished eviction of {}: {}", pod.full_name(),
          stale ? "it is old, and the pod runs again" : "there are no credentials for the API server");
      remove_note(victim);
      return true;
    }
    spdlog::info("finishing the eviction of {}", pod.full_name());
    parts_.guard.send(command::Hold{uid});
    parts_.recorder.announce(kind::kEvict, &pod, intent.message, intent.time);
    return false;
  });
  intents_.write([&stored](EvictionIntents& intents) {
    intents.by_uid.merge(stored.by_uid);
    intents.recent.insert(intents.recent.begin(), stored.recent.begin(), stored.recent.end());
  });
}

void Bookkeeper::note(const report::Decided& decided) {
  const DecisionRecord record(decided.observation, decided.decision, parts_.settings);
  const std::vector<eviction::Candidate>& victims = decided.decision.victims;
  if (victims.empty()) return record.note_no_cure(parts_.recorder, decided.acted);
  const WallTime time = storable_time();
  std::map<std::string, EvictionIntent> intents;
  if (decided.acted) {
    for (const eviction::Candidate& victim : victims) {
      const PodEntry& entry = decided.observation.table->pods[victim.index];
      intents[entry.pod.uid] = leave_note(entry, record.explain(victim), time);
    }
    // A victim needs a CPU in order to stop, and on a small node all that follows would compete for it.
    std::this_thread::sleep_for(kVictimsHeadStart);
  }
  for (const eviction::Candidate& victim : victims)
    record.note_victim(parts_.recorder, victim, decided.acted, time);
  for (const auto& [uid, intent] : intents) take_on(uid, intent);
}

void Bookkeeper::note(const report::LimitEnforced& enforced) {
  const WallTime time = storable_time();
  const Pod& pod = enforced.victim->pod;
  if (enforced.acted) take_on(pod.uid, leave_note(*enforced.victim, enforced.message, time));
  parts_.recorder.record(enforced.acted ? kind::kEvict : kind::kWouldEvict, &pod, enforced.message, time);
}

void Bookkeeper::take_on(const std::string& uid, const EvictionIntent& intent) {
  intents_.write([&](EvictionIntents& intents) {
    intents.by_uid[uid] = intent;
    add_recent(intents.recent, intent.time, parts_.settings.max_evictions_period);
  });
  saver_.poke();
  worker_.poke();
}

std::vector<Record> Bookkeeper::unfinished() const {
  std::vector<Record> records;
  for (const auto& [uid, intent] : intents_.get().by_uid) {
    records.push_back({intent.time, kind::kEvict.name, intent.namespace_name + "/" + intent.name,
                       "held until the pod is torn down and marked"});
  }
  return records;
}

Duration Bookkeeper::step() {
  for (const auto& [uid, intent] : intents_.get().by_uid) {
    Progress& progress = progress_[uid];
    if (Clock::now() < progress.retry_at) continue;
    const bool had_problem = !std::exchange(progress.problem, {}).ok();
    const bool done = intent.owner == Owner::kRuntime ? stop_sandbox(uid, progress)
                                                      : settle_with_cluster(uid, intent, progress);
    if (!progress.problem.ok()) {
      progress.retry_at = Clock::now() + 1s;
      if (!had_problem)
        spdlog::warn("the eviction of {}/{} will be finished later: {}", intent.namespace_name, intent.name,
                     message_of(progress.problem));
    }
    const bool denied = progress.denied_since && Clock::now() - *progress.denied_since >= kLongestDenial;
    if (denied) {
      const Pod pod = pod_of(uid, intent);
      parts_.recorder.record(
          kind::kEvictionAbandoned, &pod,
          "The pod cannot be marked as evicted, so kubelet may restart it: " + message_of(progress.problem));
    }
    if (!done && !denied) continue;
    remove_note(parts_.directory.find(uid));
    parts_.guard.send(command::Release{uid});
    intents_.write([&uid = uid](EvictionIntents& intents) { intents.by_uid.erase(uid); });
    progress_.erase(uid);
    saver_.poke();
  }
  const bool settled = reprieve_forgotten_victims();
  return !progress_.empty() ? 250ms : settled ? Worker::kUntilPoked : 5s;
}

// An intent can be given up, or lost with the state disk. Nobody else would ever take our condition off a pod
// that runs on, and a Job would put its next failure down to a disruption.
bool Bookkeeper::reprieve_forgotten_victims() {
  const TablePointer table = parts_.directory.table();
  std::set<std::string> reprieved;
  bool settled = true;
  for (const PodEntry& entry : table->pods) {
    const Pod& pod = entry.pod;
    if (!pod.marked_disrupted || pod.finished || pod.deletion_due || entry.handle->evicted_at() ||
        progress_.contains(pod.uid)) {
      continue;
    }
    if (!reprieved_.contains(pod.uid)) {
      const Status status =
          parts_.cluster->patch_status(pod.namespace_name, pod.name, kube::reprieve_patch(pod.uid)).status();
      if (absl::IsUnavailable(status) || absl::IsUnauthenticated(status)) {
        settled = false;
        continue;
      }
      if (status.ok()) {
        parts_.recorder.record(kind::kEvictionAbandoned, &pod,
                               "An earlier eviction was not finished, so the pod runs on, and is no longer "
                               "marked as a disruption's target.");
      }
    }
    reprieved.insert(pod.uid);
  }
  reprieved_ = std::move(reprieved);
  return settled;
}

bool Bookkeeper::stop_sandbox(const std::string& uid, Progress& progress) {
  const EntryPointer entry = parts_.directory.find(uid);
  if (!entry) return true;
  // What its volumes hold counts as relief on its way for as long as we hold the pod.
  if (entry->pod.finished) return Clock::now() - progress.began >= eviction::kReliefDeadline;
  if (has_processes(entry) || entry->sandbox_id.empty()) return false;
  const Status status = parts_.runtime.stop_sandbox(entry->sandbox_id);
  if (!absl::IsNotFound(status)) progress.problem = status;
  // Done only once the table shows it, or the guard could choose the pod again.
  progress.retry_at = Clock::now() + 250ms;
  return false;
}

bool Bookkeeper::patch(const EvictionIntent& intent, std::string body, Progress& progress) {
  const Status status =
      parts_.cluster->patch_status(intent.namespace_name, intent.name, std::move(body)).status();
  // A later pod of the same name refuses our UID as a change to a fixed field.
  progress.pod_deleted =
      absl::IsNotFound(status) || (!status.ok() && message_of(status).contains("metadata.uid"));
  if (!progress.pod_deleted) progress.problem = status;
  if (!absl::IsPermissionDenied(progress.problem) && !absl::IsInvalidArgument(progress.problem)) {
    progress.denied_since.reset();
  } else if (!progress.denied_since) {
    progress.denied_since = Clock::now();
  }
  return status.ok();
}

bool Bookkeeper::settle_with_cluster(const std::string& uid, const EvictionIntent& intent,
                                     Progress& progress) {
  const Time now = Clock::now();
  const EntryPointer entry = parts_.directory.find(uid);
  if (entry) {
    progress.torn_down_at.reset();
  } else if (!progress.torn_down_at) {
    progress.torn_down_at = now;
    progress.marks = 0;
  }
  if (progress.pod_deleted) return !entry;

  // `Failed` frees a StatefulSet to start the replacement, so it waits until nothing of this pod runs.
  if (has_processes(entry)) {
    if (!progress.disruption_sent)
      progress.disruption_sent =
          patch(intent, kube::disruption_patch(uid, intent.message, intent.time), progress);
    return false;
  }
  const std::optional<Pod> listed = parts_.view.pod(uid);
  const bool marked = listed && listed->marked_evicted;
  // A mark takes a moment to show in the watch, and kubelet a moment more to act on it.
  const Duration since_mark = progress.marked_at ? now - *progress.marked_at : Duration::max();
  const bool mark_due = marked ? entry && since_mark >= 10s : since_mark >= 1s;
  const bool gave_up = !entry && progress.marks >= kMostMarksAfterTeardown;
  if (mark_due && !gave_up) {
    if (patch(intent, kube::evicted_patch(uid, intent.message, intent.time), progress)) {
      progress.disruption_sent = true;
      progress.marked_at = now;
      ++progress.marks;
    }
    return false;
  }
  return !entry && (gave_up || (marked && now - *progress.torn_down_at >= kKubeletReconcile));
}

}  // namespace plimsoll::daemon
