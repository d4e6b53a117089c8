#include "agent/aggregator/history/history.h"

#include <spdlog/spdlog.h>

#include <thread>

#include "agent/aggregator/history/state.h"
#include "agent/aggregator/history/tables.h"
#include "agent/model/quantity.h"
#include "agent/model/text.h"

namespace plimsoll::aggregator {

History::History(std::unique_ptr<State> state) : state_(std::move(state)) {}

History::~History() = default;

Result<std::unique_ptr<History>> History::open(Options options) {
  auto state = std::make_unique<State>(std::move(options));
  RETURN_IF_ERROR(state->load());
  return std::unique_ptr<History>(new History(std::move(state)));
}

void History::visit(const Visitor& each) const {
  // In slices, so that a long visit does not hold up the daemons' reports.
  const auto& all = state_->census.all;
  for (Key next;; std::this_thread::sleep_for(100us)) {
    const std::shared_lock lock(state_->memory);
    auto entry = all.lower_bound(next);
    for (std::size_t count = 0; entry != all.end() && count < State::kLargestSlice; ++entry, ++count)
      each(entry->first, entry->second.profile);
    if (entry == all.end()) return;
    next = entry->first;
  }
}

std::size_t History::key_count() const {
  const std::shared_lock lock(state_->memory);
  return state_->census.all.size();
}

std::optional<Profile> History::profile(const Key& key) const {
  const std::shared_lock lock(state_->memory);
  const auto found = state_->census.all.find(key);
  return found == state_->census.all.end() ? std::nullopt : std::optional(found->second.profile);
}

std::map<std::string, Profile> History::profiles(const std::string& namespace_name,
                                                 const std::string& workload) const {
  const std::shared_lock lock(state_->memory);
  const auto& all = state_->census.all;
  std::map<std::string, Profile> profiles;
  for (auto each = all.lower_bound({namespace_name, workload, ""});
       each != all.end() && each->first.namespace_name == namespace_name && each->first.workload == workload;
       ++each) {
    profiles.emplace(each->first.container, each->second.profile);
  }
  return profiles;
}

std::vector<NodeState> History::nodes() const {
  const std::shared_lock lock(state_->memory);
  std::vector<NodeState> states;
  for (const auto& [name, node] : state_->census.nodes) {
    if (!node.state.name.empty()) states.push_back(node.state);
  }
  return states;
}

void History::visit_nodes(const std::function<void(const NodeState&, std::span<const Tenant>)>& each) const {
  const WallTime now = WallClock::now();
  for (const NodeState& state : nodes()) {
    std::vector<Tenant> tenants;
    std::shared_lock lock(state_->memory);
    const auto node = state_->census.nodes.find(state.name);
    if (node == state_->census.nodes.end() || now > node->second.due) continue;
    for (const Census::Replica& replica : node->second.running) {
      if (replica.first_of_pod) tenants.emplace_back();
      tenants.back().containers.emplace_back(replica.entry->first,
                                             Amounts{replica.cpu_request, replica.memory_request});
    }
    const NodeState latest = node->second.state;
    lock.unlock();
    each(latest, tenants);
  }
}

std::optional<PodHealth> History::pod_health(const std::string& node, const std::string& uid) const {
  const std::shared_lock lock(state_->memory);
  const auto found = state_->census.nodes.find(node);
  if (found == state_->census.nodes.end() || !found->second.health.contains(uid)) return std::nullopt;
  return found->second.health.at(uid);
}

Result<std::vector<Point>> History::points(const Key& key, WallTime since) const {
  const std::scoped_lock lock(state_->disk);
  std::vector<Point> points;
  const auto found = state_->census.all.find(key);
  if (found == state_->census.all.end()) return points;
  ASSIGN_OR_RETURN(const auto stored,
                   tables::read_tallies(state_->database, found->second, since, WallTime::max()));
  std::map<WallTime, Tally> by_time;
  for (const std::vector<Tally>* tallies : {&stored, &std::as_const(found->second.unsaved)}) {
    for (const Tally& tally : *tallies) {
      if (tally.point.time >= since) by_time[tally.point.time].merge(tally);
    }
  }
  for (const auto& [time, tally] : by_time) points.push_back(tally.point);
  return points;
}

Result<std::vector<Decision>> History::decisions(const DecisionQuery& query) const {
  const std::scoped_lock lock(state_->disk);
  return tables::read_decisions(state_->database, query);
}

Result<std::size_t> History::backfill(const Key& key, std::span<const recommend::Sample> samples) {
  if (samples.empty()) return 0;
  const std::scoped_lock lock(state_->disk);
  std::unique_lock changing(state_->memory);
  Series* series = state_->census.find_or_add(key);
  if (series == nullptr)
    return absl::ResourceExhaustedError(
        fmt::format("the history holds at most {} containers", Census::kMostKeys));
  const WallTime first_seen = series->profile.first_seen;
  std::size_t taken = 0;
  for (const recommend::Sample& sample : samples) {
    // Stored times are whole seconds.
    if (first_seen != WallTime{} && to_unix(sample.time) >= to_unix(first_seen)) continue;
    series->add(sample, nullptr, state_->options.chart_step);
    ++taken;
  }
  changing.unlock();
  if (taken == 0) return 0;
  RETURN_IF_ERROR(state_->database.transact(
      [&] { return tables::save_series(state_->database, key, *series, state_->last_summary); }));
  series->unsaved = std::vector<Tally>();
  return taken;
}

void History::record(std::string_view kind, const std::string& pod, const std::string& message) {
  const WallTime now = WallClock::now();
  v1::NumberedEntry numbered;
  v1::JournalEntry& entry = *numbered.mutable_entry();
  entry.set_time(to_text(now));
  entry.set_kind(std::string(kind));
  entry.set_pod(pod);
  entry.set_message(printable(message));
  spdlog::info("{}{}{}: {}", kind, pod.empty() ? "" : " ", pod, message);
  const std::scoped_lock lock(state_->disk);
  if (const Status status = tables::add_decision(state_->database, "", now, numbered); !status.ok())
    spdlog::error("{}", message_of(status));
}

Result<std::vector<Key>> History::store(std::span<const Delivery> deliveries) {
  const std::scoped_lock lock(state_->disk);
  const WallTime now = WallClock::now();
  std::map<std::string, v1::Cursor> moved;
  std::vector<std::int64_t> numbers;
  const Status stored = state_->database.transact([&]() -> Status {
    for (const Delivery& delivery : deliveries) {
      v1::Cursor& at = moved.try_emplace(delivery.node, cursor(delivery.node)).first->second;
      RETURN_IF_ERROR(state_->write(delivery, now, at, numbers.emplace_back()));
    }
    for (const auto& [node, at] : moved)
      RETURN_IF_ERROR(tables::save_cursor(state_->database, node, now, at));
    return absl::OkStatus();
  });
  RETURN_IF_ERROR(stored);
  const std::scoped_lock changing(state_->memory);
  for (auto& [node, at] : moved) state_->cursors[node] = std::move(at);
  std::vector<Key> short_keys;
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    if (numbers[i] == 0) continue;
    state_->last_summary = numbers[i];
    state_->census.add(numbers[i], deliveries[i].node, now, deliveries[i].message->summary(), short_keys);
  }
  return short_keys;
}

v1::Cursor History::cursor(const std::string& node) const {
  const std::shared_lock lock(state_->memory);
  const auto found = state_->cursors.find(node);
  return found == state_->cursors.end() ? v1::Cursor() : found->second;
}

Status History::maintain(WallTime now) {
  const std::scoped_lock lock(state_->disk);
  return state_->maintain(now);
}

bool History::stored_pause() const {
  const std::shared_lock lock(state_->memory);
  return state_->paused;
}

Status History::store_pause(bool paused) {
  const std::scoped_lock lock(state_->disk, state_->memory);
  state_->paused = paused;
  return tables::save_pause(state_->database, paused);
}

}  // namespace plimsoll::aggregator
