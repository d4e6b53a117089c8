#include "agent/daemon/resize/target_keeper.h"

#include "agent/api/recommendation.h"
#include "agent/api/targets.pb.h"
#include "agent/resize/refusal.h"

namespace plimsoll::daemon {
namespace {

// Each takes a thread, and calls to the runtime.
constexpr std::size_t kMostAtOnce = 8;

std::string message_for(const Outcome& outcome) {
  if (!outcome.problem.ok()) return message_of(outcome.problem);
  return fmt::to_string(fmt::join(outcome.notes, "; "));
}

}  // namespace

void TargetKeeper::start(std::function<void()> on_outcome) {
  on_outcome_ = std::move(on_outcome);
  worker_.start("targets", [this] { return step(); });
}

void TargetKeeper::replace(const v1::Targets& targets) {
  kept_.write([&targets](KeptTargets& kept) {
    KeptTargets fresh;
    for (const v1::PodTarget& given : targets.pods()) {
      const auto known = kept.by_uid.find(given.pod_uid());
      fresh.by_uid[given.pod_uid()] =
          known != kept.by_uid.end() && known->second.revision == given.revision()
              ? known->second
              : KeptTarget{given.revision(), api::from_message(given.recommendation()),
                           given.allow_restart()};
    }
    kept = std::move(fresh);
  });
  worker_.poke();
}

v1::TargetOutcomes TargetKeeper::outcomes() const {
  v1::TargetOutcomes all;
  const KeptTargets kept = kept_.get();
  for (const auto& [uid, target] : kept.by_uid) {
    if (target.outcome.empty()) continue;
    v1::TargetOutcome& one = *all.add_pods();
    one.set_pod_uid(uid);
    one.set_revision(target.revision);
    one.set_outcome(target.outcome);
    one.set_reason(target.reason);
    one.set_message(target.message);
  }
  return all;
}

void TargetKeeper::carry_out(const std::string& uid, const KeptTarget& target) {
  const auto wish = [&target](const Pod& pod, const resize::Histories& histories,
                              const resize::Peaks& peaks) {
    return resize::follow(target.recommendation, pod, histories, peaks);
  };
  const Outcome outcome = pipeline_.resize({.pod_uid = uid,
                                            .cause = resize::Cause::kRecommendation,
                                            .wish = wish,
                                            .allow_restart = target.allow_restart});
  kept_.write([&](KeptTargets& kept) {
    const auto found = kept.by_uid.find(uid);
    if (found == kept.by_uid.end() || found->second.revision != target.revision) return;
    found->second.outcome = name_of(outcome.end);
    found->second.reason = outcome.problem.ok() ? "" : resize::reason_of(outcome.problem);
    found->second.message = message_for(outcome);
  });
  running_.write([&uid](auto& running) { running.erase(uid); });
  on_outcome_();
  worker_.poke();
}

Duration TargetKeeper::step() {
  // In this order, so that a job that ends in between is not taken for one that never ran.
  const std::set<std::string> running = running_.get();
  const KeptTargets kept = kept_.get();
  std::size_t count = running.size();
  Duration wait = Worker::kUntilPoked;
  for (const auto& entry : kept.by_uid) {
    const std::string& uid = entry.first;
    if (!entry.second.outcome.empty() || running.contains(uid) || count >= kMostAtOnce) continue;
    // A pause, or a pod that is still starting, is no answer.
    const EntryPointer pod = parts_.directory.find(uid);
    if (parts_.mode.paused || !pod || (pod->pod.owner == Owner::kKubelet && !pod->pod.priority)) {
      wait = std::min<Duration>(wait, 1s);
      continue;
    }
    running_.write([&uid](auto& uids) { uids.insert(uid); });
    if (jobs_.start("target " + uid, [this, entry] { carry_out(entry.first, entry.second); })) {
      ++count;
    } else {
      running_.write([&uid](auto& uids) { uids.erase(uid); });
      wait = 50ms;
    }
  }
  // After the start, which must not wait for the disk. A target that a crash loses is sent again.
  if (kept != saved_ && !parts_.mode.dry_run && store_.save(kept).ok()) saved_ = kept;
  return wait;
}

}  // namespace plimsoll::daemon
