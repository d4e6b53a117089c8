#include "agent/cli/drain/evictions.h"

#include <algorithm>
#include <set>
#include <span>
#include <thread>

#include "agent/cli/drain/survey.h"
#include "agent/kube/json.h"

namespace plimsoll::drain {
namespace {

using nlohmann::json;

constexpr Duration kShortestPause = 100ms;
constexpr Duration kLongestPoll = 1s;
constexpr Duration kLongestRetry = 5s;
// How long one wave's pods may take to end before the next wave starts anyway.
constexpr Duration kLongestWave = 30s;
// How long the API server may be out of order before the drain gives up on a pod.
constexpr Duration kLongestTrouble = 1min;

// The message of the refusal's cause of this type, if it has one.
std::optional<std::string> cause_in(const kube::Response& response, const char* type) {
  const json status = json::parse(response.body, nullptr, /*allow_exceptions=*/false);
  for (const json& cause : kube::at(status, {"details", "causes"})) {
    const json& message = kube::at(cause, {"message"});
    if (kube::at(cause, {"reason"}) == type && message.is_string()) return message.get<std::string>();
  }
  return std::nullopt;
}

class Evictor {
 public:
  Evictor(kube::Http& api, const Cluster& cluster, const std::vector<const Pod*>& pods, const Manner& manner,
          const std::function<void(const Eviction&)>& changed)
      : api_(api), cluster_(cluster), manner_(manner), changed_(changed) {
    std::set<int> waves;
    for (const Pod* pod : pods) {
      tasks_.push_back({{pod}});
      waves.insert(wave_of(*pod).second);
    }
    if (!manner.timeout) return;
    deadline_ = Clock::now() + *manner.timeout;
    // Every wave of a node must start in the first half of the time.
    patience_ = std::min(patience_, *manner.timeout / static_cast<int>(2 * waves.size() + 1));
  }

  std::vector<Eviction> run() {
    while (true) {
      while (released_ < tasks_.size() && may_release()) release_wave();
      if (std::ranges::all_of(tasks_, &Task::is_over) || Clock::now() >= deadline_) break;
      std::this_thread::sleep_until(std::min(Clock::now() + pause_, deadline_));
      pause_ = std::min(pause_ * 3 / 2, kLongestPoll);
      look();
      for (Task& task : tasks_) {
        if (task.stage == Eviction::kHeld && Clock::now() >= task.next_try) ask(task);
      }
    }
    return {tasks_.begin(), tasks_.end()};
  }

 private:
  struct Task : Eviction {
    Time next_try;
    Duration backoff = 500ms;
    std::optional<Time> troubled_since;

    bool is_over() const { return stage >= kGone; }
  };

  // A pod that a budget holds does not hold the next wave, but it does hold the next node.
  bool may_release() const {
    if (tasks_[released_].pod->node != tasks_[wave_start_].pod->node)
      return std::ranges::all_of(std::span(tasks_).first(released_), &Task::is_over);
    const auto is_ending = [](const Task& task) { return task.stage == Eviction::kTerminating; };
    return Clock::now() >= wave_began_ + patience_ ||
           std::none_of(tasks_.begin() + static_cast<long>(wave_start_), tasks_.end(), is_ending);
  }

  void release_wave() {
    wave_start_ = released_;
    while (released_ < tasks_.size() && wave_of(*tasks_[released_].pod) == wave_of(*tasks_[wave_start_].pod))
      ask(tasks_[released_++]);
    wave_began_ = Clock::now();
  }

  void advance(Task& task, Eviction::Stage stage, const std::string& why = "") {
    if (task.stage == stage && task.why == why) return;
    task.stage = stage;
    task.why = why;
    pause_ = kShortestPause;
    changed_(task);
  }

  void ask(Task& task) {
    if (Clock::now() >= deadline_ || task.is_over()) return;
    const Reply reply = ask_to_leave(api_, *task.pod, manner_, /*dry_run=*/false);
    if (reply.kind == Reply::kAccepted) return advance(task, Eviction::kTerminating);
    const Time now = Clock::now();
    task.troubled_since =
        reply.kind == Reply::kTrouble ? std::optional(task.troubled_since.value_or(now)) : std::nullopt;
    const bool is_final =
        reply.kind == Reply::kRefused || now - task.troubled_since.value_or(now) > kLongestTrouble;
    task.next_try = now + std::max(task.backoff, reply.retry_after);
    task.backoff = std::min(task.backoff * 2, kLongestRetry);
    advance(task, is_final ? Eviction::kFailed : Eviction::kHeld, reply.why);
  }

  // One listing of a node tells of all its pods.
  void look() {
    std::map<std::size_t, std::vector<Task*>> watched;
    for (Task& task : tasks_) {
      if (task.stage != Eviction::kNotAsked && !task.is_over()) watched[*task.pod->node].push_back(&task);
    }
    for (const auto& [node, tasks] : watched) {
      const auto present = pods_on(api_, cluster_.nodes[node].name, manner_.page_size);
      if (present.ok()) last_seen_ = Clock::now();
      for (Task* task : tasks) {
        if (!present.ok()) {
          if (Clock::now() - last_seen_ > kLongestTrouble)
            advance(*task, Eviction::kFailed, message_of(present.status()));
        } else if (const auto pod = std::ranges::find(*present, task->pod->uid, &Pod::uid);
                   pod == present->end()) {
          advance(*task, Eviction::kGone);
        } else if (manner_.rules.skips(*pod, WallClock::now())) {
          advance(*task, Eviction::kOverdue);
        } else if (pod->deletion_due) {
          advance(*task, Eviction::kTerminating);
        }
      }
    }
  }

  kube::Http& api_;
  const Cluster& cluster_;
  const Manner& manner_;
  const std::function<void(const Eviction&)>& changed_;
  std::vector<Task> tasks_;
  Time deadline_ = Time::max();
  Duration patience_ = kLongestWave;
  Duration pause_ = kShortestPause;
  Time last_seen_ = Clock::now();
  // The latest wave lies between these two.
  std::size_t wave_start_ = 0;
  std::size_t released_ = 0;
  Time wave_began_;
};

}  // namespace

Reply ask_to_leave(kube::Http& api, const Pod& pod, const Manner& manner, bool dry_run) {
  json options = {{"preconditions", {{"uid", pod.uid}}}};
  if (manner.grace_seconds) options["gracePeriodSeconds"] = *manner.grace_seconds;
  if (dry_run) options["dryRun"] = json::array({"All"});
  const json eviction = {{"apiVersion", "policy/v1"},
                         {"kind", "Eviction"},
                         {"metadata", {{"name", pod.name}, {"namespace", pod.namespace_name}}},
                         {"deleteOptions", options}};
  const bool deletes = manner.rules.disable_eviction;
  // Webhooks learn of a dry run from the query alone.
  const auto response = api.send(
      {.method = deletes ? "DELETE" : "POST",
       .path = fmt::format("/api/v1/namespaces/{}/pods/{}{}{}", kube::escape(pod.namespace_name),
                           kube::escape(pod.name), deletes ? "" : "/eviction", dry_run ? "?dryRun=All" : ""),
       .body = kube::encode(deletes ? options : eviction),
       .timeout = std::clamp<Duration>(manner.timeout.value_or(30s), 5s, 30s)});
  if (!response.ok()) return {Reply::kTrouble, message_of(response.status())};
  const long code = response->code;
  if (code / 100 == 2 || code == 404) return {};

  Reply reply{Reply::kRefused, message_of(kube::status_of(*response)), response->retry_after};
  if (const auto budget = cause_in(*response, "DisruptionBudget"); budget && code == 429) {
    reply.kind = Reply::kHeldByBudget;
    reply.why = *budget;
  } else if (code == 429 || code == 409 || cause_in(*response, "NamespaceTerminating")) {
    // After a conflict over the UID, the next listing shows that the pod is gone.
    reply.kind = Reply::kTryAgain;
  } else if (code >= 500 && !reply.why.contains("more than one PodDisruptionBudget")) {
    reply.kind = Reply::kTrouble;
  }
  return reply;
}

std::vector<Eviction> evict(kube::Http& api, const Cluster& cluster, const std::vector<const Pod*>& pods,
                            const Manner& manner, const std::function<void(const Eviction&)>& changed) {
  return Evictor(api, cluster, pods, manner, changed).run();
}

}  // namespace plimsoll::drain
