#include "agent/aggregator/prometheus/importer.h"

#include <spdlog/spdlog.h>

#include "agent/aggregator/prometheus/queries.h"
#include "agent/model/text.h"

namespace plimsoll::aggregator::prometheus {
namespace {

// A day more than advice needs for high confidence.
constexpr Duration kReach = 9 * 24h;

}  // namespace

Importer::Importer(History& history, kube::Credentials prometheus, std::string selector)
    : history_(history), http_(std::move(prometheus)), selector_(std::move(selector)) {
  worker_.start("prometheus", [this] { return step(); });
}

Importer::~Importer() {
  stop_.request_stop();
  worker_.stop();
}

Duration Importer::step() {
  if (tasks_.empty()) find_tasks();
  if (tasks_.empty()) {
    if (containers_ > 0)
      spdlog::info("prometheus-url: imported {} samples for {} containers", std::exchange(samples_, 0),
                   std::exchange(containers_, 0));
    // Looking takes longer in a larger cluster.
    return 1s + 1ms * history_.key_count();
  }
  const Task& task = tasks_.back();
  const Result<std::size_t> taken = run(task);
  if (stop_.stop_requested()) return Worker::kUntilPoked;
  if (std::exchange(trouble_, taken.status()) != taken.status() && !taken.ok())
    spdlog::error("prometheus-url: {}", printable(message_of(trouble_)));
  Attempt& attempt = attempts_[task.key];
  tasks_.pop_back();
  if (!taken.ok() && !absl::IsInvalidArgument(trouble_)) {
    // The others go on, in case it is this one that is too much for the server.
    attempt.next = Clock::now() + attempt.wait;
    attempt.wait = std::min<Duration>(attempt.wait * 2, 1h);
    return 1s;
  }
  attempt.next = Time::max();
  ++containers_;
  samples_ += taken.value_or(0);
  return 50ms;
}

void Importer::find_tasks() {
  const WallTime oldest = WallClock::now() - kReach + 1h;
  const Time now = Clock::now();
  std::map<Key, Attempt> still_known;
  history_.visit([&](const Key& key, const Profile& profile) {
    // A lone Job has no past.
    if (profile.first_seen <= oldest || key.workload.starts_with("Job/")) return;
    auto earlier = attempts_.extract(key);
    if (!earlier || earlier.mapped().next <= now) tasks_.push_back({key, profile.first_seen});
    still_known.insert(std::move(earlier));
  });
  attempts_ = std::move(still_known);
}

Result<std::size_t> Importer::run(const Task& task) {
  const PerSignal<std::string> queries = queries_for(task.key, selector_);
  PerSignal<std::string> replies;
  ASSIGN_OR_RETURN(replies.cpu, ask(queries.cpu, task.first_seen));
  ASSIGN_OR_RETURN(replies.throttled, ask(queries.throttled, task.first_seen));
  ASSIGN_OR_RETURN(replies.memory, ask(queries.memory, task.first_seen));
  ASSIGN_OR_RETURN(const auto samples, samples_in(replies));
  return history_.backfill(task.key, samples);
}

Result<std::string> Importer::ask(const std::string& query, WallTime end) {
  // Steps fall on the same times in every run, so a repeat finds nothing new.
  const auto on_a_step = [](WallTime time) { return time.time_since_epoch() / kStep * kStep.count(); };
  const auto reply =
      http_.send({.path = fmt::format(
                      "/api/v1/query_range?query={}&start={}&end={}&step={}", kube::escape(query),
                      on_a_step(std::min(WallClock::now() - kReach, end)), on_a_step(end), kStep.count()),
                  .timeout = 1min,
                  .stop = stop_.get_token()});
  if (!reply.ok()) return absl::UnavailableError(reply.status().message());
  if (reply->code == 200) return reply->body;
  // These two are about the query, and would be the answer again.
  const bool is_final = reply->code == 400 || reply->code == 422;
  return Status(is_final ? absl::StatusCode::kInvalidArgument : absl::StatusCode::kUnavailable,
                fmt::format("Prometheus answered {}: {}", reply->code, reply->body.substr(0, 300)));
}

}  // namespace plimsoll::aggregator::prometheus
