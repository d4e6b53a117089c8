#include "agent/aggregator/vpa/rollout.h"

#include <algorithm>

#include "agent/kube/annotations.h"
#include "agent/resize/refusal.h"

namespace plimsoll::aggregator::vpa {
namespace {

using kube::UpdateMode;
namespace reason = resize::reason;

constexpr Duration kLongestAnswer = 5min;

std::string sentence(const Replica& replica, const char* fate, const std::string& why) {
  return fmt::format("Pod {} {}: {}{}", replica.name, fate, why, why.ends_with('.') ? "" : ".");
}

}  // namespace

// One look at the pods.
class Rollout::Turn {
 public:
  Turn(Rollout& rollout, const Situation& situation, Budget& budget)
      : rollout_(rollout), situation_(situation), budget_(budget) {
    for (const Replica& replica : situation.replicas) {
      if (!replica.state->terminating) live_[replica.state->uid] = &replica;
    }
  }

  Step run() {
    if (std::exchange(rollout_.generation_, vpa_.generation) != vpa_.generation) {
      rollout_.halt_ = rollout_.no_recreation_ = {};
      std::erase_if(attempts_, [](const auto& entry) {
        return entry.second.stage == Stage::kRefused || entry.second.stage == Stage::kOrdered;
      });
    }
    greet_replacements();
    for (auto entry = attempts_.begin(); entry != attempts_.end();)
      entry = review(entry->first, entry->second) ? std::next(entry) : attempts_.erase(entry);
    const std::vector<Need> needs = find_needs();
    count();
    step_.pods_to_resize = static_cast<int>(needs.size());
    if (situation_.acting) {
      for (const Need& need : needs) serve(need);
    }
    return finish();
  }

 private:
  using Stage = Attempt::Stage;

  Attempt* attempt_on(const Replica& replica) const {
    const auto found = attempts_.find(replica.state->uid);
    return found == attempts_.end() ? nullptr : &found->second;
  }
  void say(const char* why, std::string message) { add_remark(step_.remarks, why, std::move(message)); }
  void not_recreated(const Replica& replica, const std::string& why) {
    say(remark::kNotRecreated, sentence(replica, "is not recreated", why));
  }
  void look_again_in(Duration wait) { step_.wait = std::min(step_.wait, wait); }
  bool halted() const { return now_ < rollout_.halt_.until; }
  int window() const { return rollout_.proven_ ? std::max<int>(1, static_cast<int>(live_.size() / 4)) : 1; }

  // Each new pod takes over the place of one that was evicted.
  void greet_replacements() {
    for (const auto& [uid, replica] : live_) {
      if (rollout_.known_.empty() || !rollout_.known_.insert(uid).second) continue;
      const auto evicted =
          std::ranges::find_if(attempts_, [](const auto& entry) { return entry.second.is_leaving(); });
      if (evicted == attempts_.end()) continue;
      const Attempt old = std::move(attempts_.extract(evicted).mapped());
      attempts_[uid] = {
          .stage = Stage::kWatched, .since = now_, .holds_up = true, .judged = old.judged, .starts = true};
      // Without this, each replacement would be evicted in its turn, for ever.
      if (!replica->pod().annotated(kube::kSizedAnnotation) ||
          need_of(*replica, vpa_, sizer_, now_).anew == old.sizes) {
        rollout_.no_recreation_ = {
            now_ + kHalt, fmt::format("the webhook did not size the last replacement, {}", replica->name)};
      }
    }
  }

  void watch(const Replica& replica, Attempt& attempt) {
    if (const char* trouble =
            attempt.judged ? attempt.trouble_of(replica, situation_.options.settle, now_) : nullptr) {
      rollout_.halt_ = {now_ + kHalt, fmt::format("Pod {} {} after its size changed", replica.name, trouble)};
      rollout_.proven_ = attempt.judged = attempt.holds_up = false;
    }
    if (!attempt.holds_up) return;
    if (!replica.state->ready_since) attempt.ready_since.reset();
    if (replica.state->ready_since && !attempt.ready_since) attempt.ready_since = now_;
    const std::optional<WallTime> start = attempt.judged ? attempt.ready_since : attempt.since;
    attempt.holds_up = !start || now_ < *start + situation_.options.settle;
    rollout_.proven_ = rollout_.proven_ || (attempt.judged && !attempt.holds_up);
    if (attempt.holds_up) look_again_in(1s);
  }

  // False once the attempt can be forgotten.
  bool review(const std::string& uid, Attempt& attempt) {
    if (attempt.is_leaving()) return now_ < attempt.since + Attempt::kLongestStart;
    if (!live_.contains(uid)) return false;
    if (attempt.stage == Stage::kOrdered && (!situation_.acting || live_.at(uid)->node_draining))
      return false;
    if (attempt.stage == Stage::kOrdered && now_ >= attempt.since + kLongestAnswer)
      rollout_.note_outcome(attempt.order, "failed", reason::kUnavailable, "its daemon gave no answer", now_);
    if (attempt.stage != Stage::kWatched) return true;
    watch(*live_.at(uid), attempt);
    return attempt.holds_up || now_ < attempt.since + Attempt::kWatch;
  }

  void count() {
    for (const auto& [uid, attempt] : attempts_) under_way_ += attempt.holds_up ? 1 : 0;
    unavailable_ = std::max(situation_.wanted_replicas, static_cast<int>(live_.size()));
    for (const auto& [uid, replica] : live_) {
      const Attempt* attempt = attempt_on(*replica);
      if (replica->state->ready_since && (attempt == nullptr || !attempt->is_leaving())) --unavailable_;
    }
  }

  // The most urgent first.
  std::vector<Need> find_needs() {
    std::vector<Need> needs;
    for (const auto& [uid, replica] : live_) {
      Need need = need_of(*replica, vpa_, sizer_, now_);
      if (need.boost_runs_out) look_again_in(1s);
      // An order that is no longer wanted. One that has changed the pod stays, for its answer.
      const Attempt* attempt = attempt_on(*replica);
      if (need.in_place.empty() && attempt != nullptr && attempt->stage == Stage::kOrdered &&
          attempt->blueprint == replica->state->blueprint) {
        attempts_.erase(uid);
      }
      if (!need.empty()) needs.push_back(std::move(need));
    }
    std::ranges::stable_sort(needs, std::greater(), [this](const Need& need) {
      const Attempt* attempt = attempt_on(*need.replica);
      const bool evictable = attempt == nullptr || attempt->eviction_problem.empty();
      return std::tuple(need.cure, evictable, need.raises, need.largest_change);
    });
    return needs;
  }

  void serve(const Need& need) {
    const Replica& replica = *need.replica;
    const Attempt* attempt = attempt_on(replica);
    const auto not_resized = [&](const std::string& why) {
      say(remark::kNotResized, sentence(replica, "is not resized", why));
    };
    if (attempt != nullptr && !attempt->eviction_problem.empty() && attempt->stage != Stage::kEvicted)
      not_recreated(replica, attempt->eviction_problem);
    if (attempt != nullptr && attempt->is_leaving()) return;
    if (replica.node_draining) return not_resized("an autoscaler is draining its node");
    if (replica.state->node.empty()) {
      // It may yet be scheduled.
      if (now_ >= replica.state->created + 1min) recreate(need, "it cannot be scheduled");
      return;
    }
    if (vpa_.mode == UpdateMode::kRecreate && !need.ends_boost)
      return recreate(need, "its updateMode is Recreate");
    if (need.in_place.empty()) return;
    if (replica.pod().qos == Qos::kBestEffort) {
      step_.fails_in_place = true;
      return not_resized(
          "it is BestEffort, and a request would change its QoS class; its successor will get one");
    }
    if (attempt != nullptr && attempt->met_an_outage()) look_again_in(Attempt::kRetry);
    if (attempt == nullptr || attempt->allows_order(need.in_place, now_))
      return replica.daemon_connected ? order(need) : not_resized("its node's daemon is not connected");
    if (attempt->answer.message.empty()) return;
    const Answer& answer = attempt->answer;
    const std::string why = answer.reason.empty() ? answer.message : answer.reason + ": " + answer.message;
    not_resized(why);
    if (attempt->cannot_fit()) recreate(need, fmt::format("it cannot be resized in place ({})", why));
  }

  // A pod that is being watched has its place already.
  bool has_place(const Replica& replica) const {
    const Attempt* attempt = attempt_on(replica);
    return under_way_ < window() || (attempt != nullptr && attempt->holds_up);
  }

  bool take(RateLimit& limit) {
    const bool allowed = limit.take(now_);
    if (!allowed) look_again_in(1s);
    return allowed;
  }

  Attempt& begin(const Replica& replica, Stage stage, const Sizes& sizes, bool holds_up) {
    Attempt& attempt = attempts_[replica.state->uid];
    under_way_ += static_cast<int>(holds_up) - static_cast<int>(attempt.holds_up);
    return attempt = {.stage = stage,
                      .since = now_,
                      .sizes = sizes,
                      .blueprint = replica.state->blueprint,
                      .holds_up = holds_up,
                      .judged = holds_up && replica.is_well(now_),
                      .restarts = replica.state->restarts,
                      .last_shortage = replica.last_shortage,
                      .throttled = replica.throttled};
  }

  int min_replicas() const { return vpa_.min_replicas.value_or(situation_.options.min_replicas); }

  void order(const Need& need) {
    const Replica& replica = *need.replica;
    const Pod& pod = replica.pod();
    const auto restarting = std::ranges::count_if(pod.containers, [&need](const Container& container) {
      const auto size = need.in_place.find(container.name);
      return size != need.in_place.end() && ((container.restarts_for_cpu && size->second.cpu) ||
                                             (container.restarts_for_memory && size->second.memory));
    });
    // Where the mode allows, an eviction is better than a restart, because it honours budgets.
    const bool restarts = restarting > 0 && vpa_.mode == UpdateMode::kInPlace &&
                          static_cast<int>(live_.size()) >= min_replicas() && now_ >= pod.opted_out_until;
    step_.fails_in_place = step_.fails_in_place || restarts;
    if (restarts && !situation_.lasting_advice) return;
    const bool waits = restarts || (!need.cure && !need.ends_boost);
    if (waits && ((halted() && !need.cure) || !has_place(replica))) return;
    if (restarts && replica.state->ready_since && unavailable_ >= window()) return;
    if (!take(budget_.resizes)) return;
    Attempt& attempt = begin(replica, Stage::kOrdered, need.in_place, waits);
    attempt.starts = restarts;
    attempt.restarts += restarts ? static_cast<int>(restarting) : 0;
    // From the clock, so that a daemon never takes it for one of an earlier aggregator.
    budget_.last_revision = std::max<std::uint64_t>(budget_.last_revision + 1, now_.time_since_epoch() / 1us);
    attempt.order = {replica.state->node, replica.state->uid, budget_.last_revision,
                     sizer_.recommendation(need.in_place), restarts};
  }

  std::string obstacle_to_recreating(const Replica& replica) const {
    const Pod& pod = replica.pod();
    if (cluster::kind_of(replica.state->blueprint->owner) == "Job")
      return "it would cost its Job the work so far";
    const Attempt* attempt = attempt_on(replica);
    if (cluster::kind_of(replica.state->blueprint->owner) == "DaemonSet" && attempt != nullptr &&
        attempt->lacked_room())
      return "its replacement would need the same node";
    if (now_ < pod.opted_out_until) return "its annotations forbid a voluntary disruption";
    if (static_cast<int>(live_.size()) < min_replicas())
      return fmt::format("there are fewer pods than minReplicas, which is {}", min_replicas());
    if (!situation_.webhook_ready) return "the webhook is not registered, so a new pod would not be sized";
    if (now_ < rollout_.no_recreation_.until) return rollout_.no_recreation_.why;
    const Resources total = total_resources(sizer_.resized(pod, sizer_.sizes(pod)));
    if (total.cpu.request > situation_.largest_node.cpu ||
        total.memory.request > situation_.largest_node.memory)
      return "no node is large enough for its new size";
    return "";
  }

  void recreate(const Need& need, std::string why) {
    step_.fails_in_place = true;
    if (need.anew.empty() || !situation_.lasting_advice) return;
    const Replica& replica = *need.replica;
    const Attempt* earlier = attempt_on(replica);
    const std::string obstacle = obstacle_to_recreating(replica);
    if (!obstacle.empty()) return not_recreated(replica, obstacle);
    if ((halted() && !need.cure) || !has_place(replica)) return;
    if (replica.state->ready_since && unavailable_ >= window()) {
      if (under_way_ == 0) not_recreated(replica, "other replicas are unavailable");
      return;
    }
    if (now_ < rollout_.next_eviction_) return look_again_in(rollout_.next_eviction_ - now_);
    if (!take(budget_.recreations)) return;

    // If the eviction is refused, the refusal in place still stands.
    const Attempt before = earlier != nullptr ? *earlier : Attempt{};
    Attempt& attempt = begin(replica, Stage::kEvicting, need.anew, /*holds_up=*/true);
    attempt.answer = before.answer;
    attempt.eviction_problem = before.eviction_problem;
    unavailable_ += replica.state->ready_since ? 1 : 0;
    for (const auto& entry : live_) rollout_.known_.insert(entry.first);
    step_.recreations.push_back({&replica, std::move(why)});
  }

  Step finish() {
    bool awaited = false;
    for (const auto& [uid, attempt] : attempts_) {
      if (attempt.stage == Stage::kOrdered) step_.orders.push_back(attempt.order);
      awaited = awaited || attempt.is_leaving();
    }
    if (!awaited) rollout_.known_.clear();
    if (step_.pods_to_resize == 0 && under_way_ == 0) rollout_.proven_ = false;
    if (halted()) {
      say(remark::kHalted,
          fmt::format("{}. For an hour, or until the VPA is edited, only pods that are unwell are "
                      "changed, and only to give them more.",
                      rollout_.halt_.why));
    }
    return std::move(step_);
  }

  Rollout& rollout_;
  const Situation& situation_;
  Budget& budget_;
  const kube::Vpa& vpa_ = situation_.vpa;
  const Sizer& sizer_ = situation_.sizer;
  const WallTime now_ = situation_.now;
  std::map<std::string, Attempt>& attempts_ = rollout_.attempts_;
  // By UID.
  std::map<std::string, const Replica*> live_;
  int under_way_ = 0;
  int unavailable_ = 0;
  Step step_;
};

Step Rollout::advance(const Situation& situation, Budget& budget) {
  return Turn(*this, situation, budget).run();
}

void Rollout::note_outcome(const Order& order, std::string_view outcome, const std::string& reason,
                           const std::string& message, WallTime now) {
  const auto found = attempts_.find(order.pod_uid);
  if (found == attempts_.end()) return;
  Attempt& attempt = found->second;
  if (attempt.stage != Attempt::Stage::kOrdered || attempt.order.revision != order.revision) return;
  const bool changed = outcome == "done" || outcome == "pending";
  // A daemon in a dry run answers "planned", which is worth asking again only after a rest.
  attempt.stage = changed || reason.empty() ? Attempt::Stage::kWatched : Attempt::Stage::kRefused;
  attempt.since = now;
  attempt.answer = {attempt.sizes, now, reason, message};
  if (!changed) attempt.holds_up = attempt.judged = false;
}

void Rollout::note_eviction(const std::string& pod_uid, const Status& status, WallTime now) {
  const auto found = attempts_.find(pod_uid);
  if (found == attempts_.end() || found->second.stage != Attempt::Stage::kEvicting) return;
  Attempt& attempt = found->second;
  if (status.ok() || absl::IsNotFound(status)) {
    attempt.stage = Attempt::Stage::kEvicted;
    return;
  }
  attempt.stage = Attempt::Stage::kRefused;
  attempt.holds_up = attempt.judged = false;
  attempt.eviction_problem = message_of(status);
  next_eviction_ = now + Attempt::kRetry;
}

}  // namespace plimsoll::aggregator::vpa
