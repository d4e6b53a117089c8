#include "agent/drain/forecast.h"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <set>

#include "agent/drain/budgets.h"
#include "agent/drain/placement.h"
#include "agent/drain/waiting.h"

namespace plimsoll::drain {
namespace {

constexpr std::int32_t kLowestPriority = std::numeric_limits<std::int32_t>::min();
// Each round settles more of the budgets. Stopping early only leaves more unknown.
constexpr int kMostSettlingRounds = 4;

void append(std::vector<Reason>& to, const std::vector<Reason>& more) {
  to.insert(to.end(), more.begin(), more.end());
}

bool are_siblings(const Pod& one, const Pod& other) {
  return one.controller == other.controller && one.namespace_name == other.namespace_name;
}

long ordinal_of(const Pod& pod) {
  return std::strtol(pod.name.c_str() + (pod.name.rfind('-') + 1), nullptr, 10);
}

class Forecaster {
 public:
  Forecaster(const Cluster& cluster, const Rules& rules, std::span<Fate> fates)
      : cluster_(cluster), budgets_(cluster.budgets) {
    if (rules.disable_eviction) budgets_ = {};
    for (Fate& fate : fates) {
      if (!fate.ruling.evicted) continue;
      fates_.push_back(&fate);
      departures_.push_back({&cluster.pods[fate.ruling.pod]});
    }
    Waiting waiting = find_waiting(scene_with(kLowestPriority), kMostToPlace);
    waiting_ = std::move(waiting.awake);
    for (const std::size_t at : waiting.asleep)
      highest_asleep_ = std::max(highest_asleep_, cluster.pods[at].priority);
    for (const Pod& pod : cluster.pods) {
      if (pod.node && !pod.started && !pod.deletion_due) hopefuls_.push_back(&pod);
    }
    too_many_wait_ = waiting_.size() > kMostToPlace;
    for (const std::size_t at : waiting_) hopefuls_.push_back(&cluster.pods[at]);
    if (too_many_wait_) waiting_.clear();
  }

  void run() {
    const auto evictions = [this] {
      std::vector<Answer> answers;
      answers.reserve(departures_.size());
      for (const Departure& departure : departures_) answers.push_back(departure.evicted);
      return answers;
    };
    apply_budgets(budgets_, hopefuls_, departures_);
    for (int round = 0; round < kMostSettlingRounds; ++round) {
      const std::vector<Answer> before = evictions();
      place_successors();
      apply_budgets(budgets_, hopefuls_, departures_);
      if (evictions() == before) break;
    }
    for (std::size_t at = 0; at < departures_.size(); ++at) {
      const Departure& departure = departures_[at];
      Fate& fate = *fates_[at];
      if (departure.evicted == Answer::kYes) continue;
      if (departure.evicted == Answer::kNo) fate.reasons = fate.ruling.reasons;
      fate.outcome = departure.evicted == Answer::kNo ? Outcome::kBlocked : Outcome::kUnknown;
      fate.reasons.insert(fate.reasons.begin(), departure.holds.begin(), departure.holds.end());
      const Pod& pod = *departure.pod;
      if (std::ranges::any_of(departures_, [&](const Departure& other) {
            return other.pod != &pod && other.evicted != Answer::kNo && other.pod->needs->retries &&
                   are_siblings(pod, *other.pod) && job_survives(*other.pod) != Answer::kYes;
          })) {
        fate.outcome = Outcome::kUnknown;
        fate.reasons.push_back({"job", pod.controller + " may fail first, and delete it"});
      }
    }
  }

 private:
  // Of a Job's pod: whether the evictions leave the Job a retry.
  Answer job_survives(const Pod& pod) const {
    int sure = 1;
    int possible = 1;
    for (const Departure& other : departures_) {
      if (other.pod == &pod || other.pod->finished || !are_siblings(pod, *other.pod)) continue;
      sure += other.evicted == Answer::kYes && !other.pod->deletion_due ? 1 : 0;
      possible += other.evicted != Answer::kNo ? 1 : 0;
    }
    const int retries = pod.needs->retries.value_or(possible);
    return sure > retries ? Answer::kNo : possible > retries ? Answer::kMaybe : Answer::kYes;
  }

  // Settles the pods whose successors, if any, never meet the scheduler. False for the others.
  bool settle_without_scheduler(Departure& departure, Fate& fate) const {
    const Pod& pod = *departure.pod;
    const auto settle = [&](Outcome outcome, Answer replaced, const std::vector<Reason>& reasons) {
      fate.outcome = outcome;
      departure.replaced = replaced;
      append(fate.reasons, reasons);
      return true;
    };
    if (pod.finished) return settle(Outcome::kRemoved, Answer::kNo, {{"finished", "it has finished"}});
    // Only a StatefulSet waits for a pod to be gone before it makes the next.
    if (pod.deletion_due && !pod.is_of("StatefulSet"))
      return settle(Outcome::kRemoved, Answer::kNo, {{"terminating", "it is being deleted already"}});
    if (pod.controller.empty() || pod.needs->orphaned) return settle(Outcome::kLost, Answer::kNo, {});
    if (pod.needs->retries && job_survives(pod) == Answer::kNo)
      return settle(Outcome::kLost, Answer::kNo,
                    {{"job", pod.controller + " will fail: it is out of retries"}});
    if (pod.needs->pinned_by_name)
      return settle(Outcome::kReturns, Answer::kYes, {{"node-name", "its template names the node"}});
    return false;
  }

  // Pods of a priority below `preempted_below` may be gone.
  Scene scene_with(std::int32_t preempted_below) const {
    std::set<std::pair<std::string_view, std::string_view>> failing_jobs;
    for (const Departure& departure : departures_) {
      const Pod& pod = *departure.pod;
      if (pod.needs->retries && job_survives(pod) != Answer::kYes)
        failing_jobs.emplace(pod.namespace_name, pod.controller);
    }
    std::vector<Presence> presence;
    presence.reserve(cluster_.pods.size());
    for (const Pod& pod : cluster_.pods) {
      const bool may_go = pod.deletion_due || pod.priority < preempted_below ||
                          failing_jobs.contains({pod.namespace_name, pod.controller});
      presence.push_back(may_go ? kMayGo : kStays);
    }
    for (std::size_t at = 0; at < departures_.size(); ++at) {
      const Departure& departure = departures_[at];
      if (departure.evicted == Answer::kNo) continue;
      const bool leaves = departure.evicted == Answer::kYes && !departure.pod->needs->pinned_by_name;
      presence[fates_[at]->ruling.pod] = leaves ? kLeaves : kMayGo;
    }
    return {cluster_, std::move(presence)};
  }

  // The newcomer of the highest priority that may find no place, and take one from a pod that runs.
  const Pod* find_preemptor(const Scene& scene, std::span<const std::size_t> newcomers,
                            std::span<const Prospect> prospects) const {
    // By node.
    std::vector<std::int32_t> lowest(cluster_.nodes.size(), std::numeric_limits<std::int32_t>::max());
    for (const std::size_t at : scene.bound()) {
      const Pod& pod = cluster_.pods[at];
      if (scene.presence(at) != kLeaves) lowest[*pod.node] = std::min(lowest[*pod.node], pod.priority);
    }
    const std::int32_t lowest_of_all = std::ranges::min(lowest);
    std::map<std::int32_t, std::vector<std::size_t>, std::greater<>> suspects;
    for (std::size_t at = 0; at < newcomers.size(); ++at) {
      const Pod& pod = cluster_.pods[newcomers[at]];
      if (pod.needs->preempts && !prospects[at].at_once && pod.priority > lowest_of_all)
        suspects[pod.priority].push_back(at);
    }
    for (const auto& [priority, group] : suspects) {
      const std::vector<Prospect> hopes = find_prospects(scene_with(priority), newcomers);
      for (const std::size_t at : group) {
        for (std::size_t node = 0; node < lowest.size(); ++node) {
          if (hopes[at].fits[node] != Fit::kNever && lowest[node] < priority)
            return &cluster_.pods[newcomers[at]];
        }
      }
    }
    return nullptr;
  }

  // What keeps a successor that fits from being sure of its place.
  std::vector<Reason> doubts_about(const Pod& pod, const Pod* preemptor) const {
    std::vector<Reason> doubts;
    for (const std::string& what : pod.needs->unmodelled) doubts.push_back({"unmodelled", what});
    if (too_many_wait_)
      doubts.push_back({"order", fmt::format("over {} pods wait for a node already", kMostToPlace)});
    if (pod.needs->retries && job_survives(pod) != Answer::kYes)
      doubts.push_back({"job", pod.controller + " may run out of retries"});
    // The victims' successors compete too, as do pods that waited for room. Only a pod that can preempt them
    // in turn is safe from that.
    if (preemptor != nullptr &&
        (pod.priority < preemptor->priority || pod.priority <= highest_asleep_ || !pod.needs->preempts))
      doubts.push_back(preemption_by(*preemptor));
    return doubts;
  }

  static Reason preemption_by(const Pod& pod) {
    return {"preemption", fmt::format("{} may preempt pods of lower priority", pod.full_name())};
  }

  void judge(Departure& departure, Fate& fate, const Prospect& prospect, const Pod* preemptor) const {
    const Pod& pod = *departure.pod;
    std::vector<Reason> doubts;
    for (const std::string& why : pod.needs->unforeseeable) doubts.push_back({"unmodelled", why});
    if (prospect.placed != Answer::kNo) append(doubts, doubts_about(pod, preemptor));
    if (prospect.placed == Answer::kMaybe) {
      if (preemptor != nullptr && !std::ranges::contains(doubts, "preemption", &Reason::code))
        doubts.push_back(preemption_by(*preemptor));
      append(doubts, prospect.doubts);
    }
    departure.replaced = doubts.empty() ? prospect.placed : Answer::kMaybe;
    fate.outcome = departure.replaced == Answer::kYes  ? Outcome::kRescheduled
                   : departure.replaced == Answer::kNo ? Outcome::kPending
                                                       : Outcome::kUnknown;
    append(fate.reasons, doubts);
    if (prospect.placed == Answer::kNo) {
      append(fate.reasons, prospect.obstacles);
      if (prospect.obstacles.empty()) fate.reasons.push_back({"no-node", "there is no other node"});
    }
    if (prospect.fits[*pod.node] != Fit::kNever)
      fate.reasons.push_back(
          {"tolerates-cordon", "it tolerates the cordon, so it may come back to this node"});
  }

  void mind_ordered_sets() {
    std::map<const Pod*, const Departure*> leaving;
    for (const Departure& departure : departures_) {
      if (departure.evicted != Answer::kNo) leaving[departure.pod] = &departure;
    }
    for (std::size_t at = 0; at < departures_.size(); ++at) {
      const Pod& pod = *departures_[at].pod;
      if (!pod.needs->ordered || departures_[at].replaced != Answer::kYes) continue;
      const auto laggard = std::ranges::find_if(cluster_.pods, [&](const Pod& other) {
        if (!are_siblings(pod, other) || ordinal_of(other) >= ordinal_of(pod)) return false;
        return !other.ready || (leaving.contains(&other) && leaving.at(&other)->replaced != Answer::kYes);
      });
      if (laggard == cluster_.pods.end()) continue;
      departures_[at].replaced = Answer::kMaybe;
      fates_[at]->outcome = Outcome::kUnknown;
      fates_[at]->reasons.push_back(
          {"ordered", fmt::format("it is made again only while {} is ready", laggard->name)});
    }
  }

  void place_successors() {
    std::vector<std::size_t> movers;
    std::vector<std::size_t> newcomers;
    for (std::size_t at = 0; at < departures_.size(); ++at) {
      fates_[at]->reasons = fates_[at]->ruling.reasons;
      if (departures_[at].evicted == Answer::kNo || settle_without_scheduler(departures_[at], *fates_[at]))
        continue;
      movers.push_back(at);
      newcomers.push_back(fates_[at]->ruling.pod);
    }
    newcomers.insert(newcomers.end(), waiting_.begin(), waiting_.end());

    const Scene scene = scene_with(kLowestPriority);
    std::vector<Prospect> prospects = find_prospects(scene, newcomers);
    const Pod* preemptor = find_preemptor(scene, newcomers, prospects);
    if (preemptor != nullptr) prospects = find_prospects(scene_with(preemptor->priority), newcomers);

    for (std::size_t at = 0; at < movers.size(); ++at)
      judge(departures_[movers[at]], *fates_[movers[at]], prospects[at], preemptor);
    mind_ordered_sets();
    if (too_many_wait_) return;
    std::erase_if(hopefuls_, [](const Pod* pod) { return !pod->node; });
    for (std::size_t at = movers.size(); at < newcomers.size(); ++at) {
      if (prospects[at].placed != Answer::kNo) hopefuls_.push_back(&cluster_.pods[newcomers[at]]);
    }
  }

  const Cluster& cluster_;
  std::span<const Budget> budgets_;
  // These two run in step.
  std::vector<Fate*> fates_;
  std::vector<Departure> departures_;
  // Pods that have no node, and may get one.
  std::vector<std::size_t> waiting_;
  // The highest priority among those that only a preemption could help.
  std::int32_t highest_asleep_ = kLowestPriority;
  // Pods that have not started, but may.
  std::vector<const Pod*> hopefuls_;
  bool too_many_wait_ = false;
};

}  // namespace

std::string_view name_of(Outcome outcome) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"stays", "removed", "rescheduled", "returns", "pending", "lost", "blocked", "unknown"});
  return kNames.at(static_cast<std::size_t>(outcome));
}

Result<std::vector<Fate>> forecast(const Cluster& cluster, const Rules& rules, WallTime now) {
  std::vector<Fate> fates;
  std::size_t evicted = 0;
  for (const Ruling& ruling : rule_on_pods(cluster, rules, now)) {
    fates.push_back({ruling, Outcome::kStays, ruling.reasons});
    evicted += ruling.evicted && !cluster.pods[ruling.pod].finished ? 1 : 0;
  }
  if (evicted > kMostToPlace) {
    return absl::FailedPreconditionError(
        fmt::format("a dry run follows at most {} pods, not {}; name fewer nodes", kMostToPlace, evicted));
  }
  if (!fates.empty()) Forecaster(cluster, rules, fates).run();
  return fates;
}

}  // namespace plimsoll::drain
