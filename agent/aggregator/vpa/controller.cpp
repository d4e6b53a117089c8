#include "agent/aggregator/vpa/controller.h"

#include <spdlog/spdlog.h>

#include "agent/api/recommendation.h"
#include "agent/api/targets.pb.h"
#include "agent/model/text.h"

namespace plimsoll::aggregator::vpa {
namespace {

// Routine work goes in slices of this length, with news in between.
constexpr Duration kSlice = 50ms;

Amounts largest_of(const cluster::Table<cluster::NodeState>& nodes) {
  Amounts largest;
  for (const auto& [name, node] : nodes)
    largest = {std::max(largest.cpu, node.allocatable.cpu),
               std::max(largest.memory, node.allocatable.memory)};
  return largest;
}

}  // namespace

Controller::Controller(Parts parts)
    : parts_(std::move(parts)),
      budget_{RateLimit(parts_.options.resizes_per_minute),
              RateLimit(parts_.options.recreations_per_minute)} {}

void Controller::start() {
  worker_.start("vpa", [this] { return step(); });
}

void Controller::stop() {
  worker_.stop();
  for (Errands* errands : {&evictions_, &statuses_, &events_}) errands->stop();
}

void Controller::post(std::function<void()> task) {
  tasks_.write([&task](auto& tasks) { tasks.push_back(std::move(task)); });
  worker_.poke();
}

void Controller::note_change(const std::string& namespace_name) {
  if (changed_.write([&](auto& names) { return names.insert(namespace_name).second; })) worker_.poke();
}

void Controller::note_shortage(const std::string& namespace_name) {
  post([this, namespace_name] {
    const auto space = spaces_.find(namespace_name);
    if (space == spaces_.end()) return;
    for (auto& [name, memory] : space->second.memories) memory.advised_until = {};
    space->second.changed = true;
  });
}

// The daemon may have kept targets from an aggregator before this one.
void Controller::note_connection(const std::string& node) {
  post([this, node] {
    send_targets(node);
    sweep_wanted_ = true;
  });
}

void Controller::note_outcomes(const std::string& node, const v1::TargetOutcomes& outcomes) {
  if (outcomes.pods().empty()) return;
  post([this, node, outcomes] {
    const auto orders = orders_.find(node);
    if (orders == orders_.end()) return;
    for (const v1::TargetOutcome& outcome : outcomes.pods()) {
      const auto order = orders->second.find(outcome.revision());
      if (order == orders->second.end()) continue;
      const resize::Recommendation& about = order->second.recommendation;
      Space& space = spaces_.at(about.namespace_name);
      space.memories.at(about.name)
          .rollout.note_outcome(order->second, outcome.outcome(), printable(outcome.reason().substr(0, 64)),
                                printable(outcome.message().substr(0, 1024)), WallClock::now());
      space.changed = true;
    }
  });
}

std::vector<Summary> Controller::summaries() const {
  return summaries_.read([](const auto& by_namespace) {
    std::vector<Summary> all;
    for (const auto& [name, summaries] : by_namespace)
      all.insert(all.end(), summaries.begin(), summaries.end());
    return all;
  });
}

void Controller::take_news() {
  for (const auto& task : tasks_.write([](auto& tasks) { return std::exchange(tasks, {}); })) task();
  for (const std::string& name : changed_.write([](auto& names) { return std::exchange(names, {}); })) {
    const auto has_vpas = [&name](const cluster::State& state) { return !state.in(name).vpas.empty(); };
    if (name == cluster::kWholeCluster) {
      sweep_wanted_ = true;
    } else if (spaces_.contains(name) || parts_.mirror.read(has_vpas)) {
      spaces_[name].changed = true;
    }
  }
}

// Makes every namespace due. Nodes come and go all day in a large cluster, so sweeps are spaced by their
// cost.
void Controller::sweep() {
  Duration cost{};
  for (auto& [name, space] : spaces_) {
    space.due = Time{};
    cost += space.cost;
  }
  largest_node_ = parts_.mirror.read(
      [](const cluster::State& state) { return largest_of(state.in(cluster::kWholeCluster).nodes); });
  sweep_wanted_ = false;
  next_sweep_ = Clock::now() + std::max<Duration>(10 * cost, 100ms);
}

Duration Controller::step() {
  take_news();
  if (sweep_wanted_ && Clock::now() >= next_sweep_) sweep();
  for (auto& [name, space] : spaces_) {
    if (space.changed && Clock::now() >= space.rested) visit(name, space);
  }
  const Time slice_end = Clock::now() + kSlice;
  Time next = sweep_wanted_ ? next_sweep_ : Clock::now() + Worker::kUntilPoked;
  for (auto& [name, space] : spaces_) {
    const Time now = Clock::now();
    if (now >= std::max(space.due, space.rested) && now < slice_end) visit(name, space);
    next = std::min(next, space.changed ? space.rested : std::max(space.due, space.rested));
  }
  std::erase_if(spaces_,
                [](const auto& entry) { return entry.second.memories.empty() && !entry.second.changed; });
  return next - Clock::now();
}

void Controller::visit(const std::string& name, Space& space) {
  const Time started = Clock::now();
  const auto ask_daemon = [this](Replica& replica) {
    replica.daemon_connected = parts_.fleet.is_connected(replica.state->node);
    const PodHealth health =
        parts_.history.pod_health(replica.state->node, replica.state->uid).value_or(PodHealth{});
    replica.last_shortage = std::max(health.last_oom_kill, health.last_rescue);
    replica.throttled = health.throttled;
  };
  const auto advice = [this, &name](const std::string& workload, recommend::Pace pace) {
    std::map<std::string, recommend::Advice> by_container;
    for (const auto& [container, profile] : parts_.history.profiles(name, workload)) {
      recommend::Advice& given = by_container[container] = profile.estimator.advice(pace);
      // The other methods are rules for requests alone.
      if (profile.estimator.method() == recommend::Method::kDefault) continue;
      given.cpu_limit.reset();
      given.memory_limit.reset();
    }
    return by_container;
  };
  const std::string inactive = parts_.inactive();
  Decisions decisions = parts_.mirror.read([&](const cluster::State& state) {
    return reconcile(name,
                     {state, parts_.options, largest_node_, parts_.webhook_ready(), inactive,
                      WallClock::now(), ask_daemon, advice},
                     space.memories, budget_);
  });
  replace_orders(space, std::move(decisions.orders));
  carry_out(name, decisions);
  const Time now = Clock::now();
  space.changed = false;
  space.cost = now - started;
  space.rested = now + std::min<Duration>(4 * space.cost, 1s);
  space.due = now + decisions.wait;
}

void Controller::carry_out(const std::string& name, Decisions& decisions) {
  summaries_.write([&](auto& by_namespace) {
    by_namespace[name] = std::move(decisions.summaries);
    if (by_namespace[name].empty()) by_namespace.erase(name);
  });
  for (const Decisions::Eviction& eviction : decisions.evictions)
    evictions_.add(eviction.pod.uid, [this, eviction] { recreate(eviction); });
  for (const Decisions::StatusWrite& write : decisions.statuses) {
    const std::string path =
        fmt::format("/apis/autoscaling.k8s.io/v1/namespaces/{}/verticalpodautoscalers/{}/status",
                    kube::escape(name), kube::escape(write.vpa));
    statuses_.add(path, [this, path, write, name] {
      if (!parts_.inactive().empty()) return;
      const Status status =
          parts_.api.call({.method = "PATCH", .path = path, .body = write.patch, .plain_merge = true})
              .status();
      if (!status.ok())
        spdlog::warn("cannot write the status of VPA {}/{}: {}", name, write.vpa, message_of(status));
    });
  }
  for (const auto& [vpa, uid, news] : decisions.news) {
    spdlog::info("VPA {}/{}: {}: {}", name, vpa, news.reason, printable(news.message));
    if (news.reason == remark::kNotAdopted || news.reason == remark::kInactive) continue;
    const kube::Event event{.namespace_name = name,
                            .pod_name = vpa,
                            .uid = uid,
                            .warning = news.reason != remark::kLeftToHpa,
                            .reason = news.reason,
                            .message = news.message,
                            .kind = "VerticalPodAutoscaler",
                            .api_version = "autoscaling.k8s.io/v1"};
    events_.add(uid + news.reason, [this, event] {
      if (parts_.inactive().empty()) parts_.cluster.post(event).IgnoreError();
    });
  }
}

void Controller::recreate(const Decisions::Eviction& eviction) {
  const Pod& pod = eviction.pod;
  const std::string inactive = parts_.inactive();
  const Status status = inactive.empty() ? parts_.cluster.evict(pod, pod.grace_period, /*dry_run=*/false)
                                         : absl::CancelledError(inactive);
  post([this, eviction, status] {
    const auto space = spaces_.find(eviction.pod.namespace_name);
    if (space == spaces_.end() || !space->second.memories.contains(eviction.vpa)) return;
    space->second.memories.at(eviction.vpa).rollout.note_eviction(eviction.pod.uid, status, WallClock::now());
    space->second.changed = true;
  });
  if (!status.ok()) return;
  const std::string message =
      fmt::format("Evicted to take the size that VPA {} recommends, because {}", eviction.vpa, eviction.why);
  parts_.history.record("recreate", pod.full_name(), message);
  parts_.cluster.post({pod.namespace_name, pod.name, pod.uid, false, "EvictedByVPA", message}).IgnoreError();
}

void Controller::replace_orders(Space& space, std::vector<Order> orders) {
  std::set<std::uint64_t> standing;
  std::set<std::string> nodes;
  for (const Order& order : orders) {
    standing.insert(order.revision);
    if (orders_[order.node].try_emplace(order.revision, order).second) nodes.insert(order.node);
  }
  for (const Order& old : std::exchange(space.orders, std::move(orders))) {
    if (standing.contains(old.revision)) continue;
    orders_[old.node].erase(old.revision);
    nodes.insert(old.node);
  }
  for (const std::string& node : nodes) send_targets(node);
}

void Controller::send_targets(const std::string& node) {
  v1::Targets targets;
  for (const auto& [revision, order] : orders_[node]) {
    v1::PodTarget& target = *targets.add_pods();
    target.set_pod_uid(order.pod_uid);
    target.set_revision(revision);
    target.set_allow_restart(order.allow_restart);
    *target.mutable_recommendation() = api::to_message(order.recommendation);
  }
  if (targets.pods().empty()) orders_.erase(node);
  parts_.fleet.set_targets(node, targets);
}

}  // namespace plimsoll::aggregator::vpa
