#include "agent/aggregator/history/history.h"

#include <spdlog/spdlog.h>

#include <shared_mutex>
#include <thread>

#include "agent/aggregator/history/census.h"
#include "agent/aggregator/history/tables.h"
#include "agent/api/fleet.pb.h"
#include "agent/model/quantity.h"
#include "agent/model/text.h"

namespace plimsoll::aggregator {
namespace {

// Every series is saved once in a round, which bounds what a restart has to go through again.
constexpr Duration kRound = 5min;
constexpr Duration kShortestRetention = 6h;
constexpr std::size_t kLargestSlice = 2000;

}  // namespace

// A summary is first stored whole, and then added to the census. Series are saved later, a few at a time.
struct History::State {
  explicit State(Options given) : options(std::move(given)) {}

  Status load();
  Status rebuild_estimator(Series& series);
  Status write(const Delivery& delivery, WallTime now, v1::Cursor& cursor, std::int64_t& number);
  Status save_slice(WallTime now);
  Status begin_round(WallTime now);
  Status fit_to_disk();

  const Options options;

  // Whoever changes anything holds `disk`, and also `memory` while changing what that guards.
  std::mutex disk;
  Database database;
  std::int64_t last_summary = 0;
  struct Round {
    WallTime began;
    std::int64_t last_summary = 0;
    std::size_t keys = 0;
    std::size_t done = 0;
    // Unset when the round is over.
    std::optional<Key> next;
  } round;
  // No summary up to this one is needed any more.
  std::int64_t all_saved_through = 0;
  // Of charts and decisions.
  Duration retention = options.retention;

  std::shared_mutex memory;
  Census census{options};
  std::map<std::string, v1::Cursor> cursors;
  bool paused = false;
};

Status History::State::load() {
  RETURN_IF_ERROR(tables::open(database, options.file));
  ASSIGN_OR_RETURN(paused, tables::read_pause(database));
  ASSIGN_OR_RETURN(last_summary, tables::last_summary(database));
  RETURN_IF_ERROR(tables::each_cursor(
      database, [this](const std::string& node, v1::Cursor cursor) { cursors[node] = std::move(cursor); }));
  std::vector<Series*> unusable;
  RETURN_IF_ERROR(tables::each_series(database, [&](Key key, Series stored, const Blob& bytes) {
    Series& series = census.all[std::move(key)] = std::move(stored);
    census.last_series_id = std::max(census.last_series_id, series.id);
    auto estimator = recommend::Estimator::parse(bytes.bytes);
    if (!estimator.ok() || estimator->method() != options.method) return unusable.push_back(&series);
    series.profile.estimator = *std::move(estimator);
  }));
  if (!unusable.empty())
    spdlog::warn("rebuilding the advice for {} containers from their charts", unusable.size());
  for (Series* series : unusable) RETURN_IF_ERROR(rebuild_estimator(*series));
  return tables::each_summary(database, [this](std::int64_t number, const std::string& node, WallTime arrived,
                                               const v1::Summary& summary) {
    std::vector<Key> old_news;
    census.add(number, node, arrived, summary, old_news);
  });
}

Status History::State::rebuild_estimator(Series& series) {
  recommend::Estimator& estimator = series.profile.estimator = recommend::Estimator(options.method);
  ASSIGN_OR_RETURN(const auto tallies, tables::read_tallies(database, series, {}, WallTime::max()));
  for (const auto& [point, samples] : tallies) {
    estimator.add({.time = point.time, .cpu_cores = point.cpu_peak_cores, .memory_peak = point.memory_peak});
    const auto limit = point.resources.memory.limit ? point.resources.memory.limit : point.memory_peak;
    if (point.shortages > 0 && limit) estimator.add(recommend::Shortage{point.time, *limit});
  }
  return absl::OkStatus();
}

// `number` is set for a summary that is new.
Status History::State::write(const Delivery& delivery, WallTime now, v1::Cursor& cursor,
                             std::int64_t& number) {
  if (delivery.message->has_entry()) {
    const v1::NumberedEntry& entry = delivery.message->entry();
    cursor.set_entry(entry.sequence());
    cursor.set_entry_time(entry.entry().time());
    return tables::add_decision(database, delivery.node, now, entry);
  }
  const v1::Summary& summary = delivery.message->summary();
  if (summary.run() == cursor.run() && summary.sequence() <= cursor.summary()) return absl::OkStatus();
  cursor.set_run(summary.run());
  cursor.set_summary(summary.sequence());
  ASSIGN_OR_RETURN(number, tables::add_summary(database, delivery.node, now, summary));
  return absl::OkStatus();
}

// Even deleting takes room, so a disk that is allowed to fill stays full.
Status History::State::fit_to_disk() {
  ASSIGN_OR_RETURN(
      const std::int64_t reusable,
      database.number("SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size"));
  std::error_code unknown;
  const std::filesystem::space_info space = std::filesystem::space(options.file, unknown);
  if (unknown) return absl::OkStatus();
  const Bytes room{static_cast<std::int64_t>(space.available) + reusable};
  if (room > options.reserve * 2) retention = std::min(options.retention, retention + kRound);
  if (room >= options.reserve || retention <= kShortestRetention) return absl::OkStatus();
  retention = std::max(retention * 3 / 4, kShortestRetention);
  spdlog::warn("state-dir has room for only {} more, so charts and decisions are kept for {} hours",
               approximately(room), retention / 1h);
  return absl::OkStatus();
}

Status History::State::begin_round(WallTime now) {
  RETURN_IF_ERROR(fit_to_disk());
  ASSIGN_OR_RETURN(const auto gone, tables::drop_cursors(database, now - options.retention));
  const std::scoped_lock lock(memory);
  for (const std::string& node : gone) cursors.erase(node);
  if (const std::int64_t refused = std::exchange(census.refused_samples, 0); refused > 0)
    spdlog::error("dropped {} samples: the history holds at most {} containers", refused, Census::kMostKeys);
  round = {.began = now, .last_summary = last_summary, .keys = census.all.size(), .next = Key{}};
  return absl::OkStatus();
}

Status History::State::save_slice(WallTime now) {
  const double share = seconds_in(now - round.began) / seconds_in(kRound);
  const auto is_due = [&](std::size_t index) {
    return share >= 1 || static_cast<double>(index) < share * static_cast<double>(round.keys);
  };
  std::vector<std::map<Key, Series>::iterator> slice;
  auto next = round.next ? census.all.lower_bound(*round.next) : census.all.end();
  while (next != census.all.end() && slice.size() < kLargestSlice && is_due(round.done + slice.size()))
    slice.push_back(next++);
  std::vector<bool> forgotten;
  const WallTime oldest = now - retention;
  RETURN_IF_ERROR(database.transact([&]() -> Status {
    for (const auto& entry : slice) {
      const auto& [key, series] = *entry;
      forgotten.push_back(census.may_forget(key, series, now));
      if (forgotten.back()) {
        RETURN_IF_ERROR(tables::drop_series(database, series));
        continue;
      }
      if (!series.unsaved.empty()) RETURN_IF_ERROR(tables::save_series(database, key, series, last_summary));
      RETURN_IF_ERROR(tables::drop_tallies(database, series, oldest));
    }
    RETURN_IF_ERROR(tables::drop_summaries(database, all_saved_through));
    return tables::drop_decisions(database, oldest);
  }));
  const std::scoped_lock lock(memory);
  for (std::size_t i = 0; i < slice.size(); ++i) {
    slice[i]->second.unsaved = std::vector<Tally>();
    if (forgotten[i]) census.all.erase(slice[i]);
  }
  round.done += slice.size();
  round.next = next == census.all.end() ? std::nullopt : std::optional(next->first);
  if (!round.next) all_saved_through = round.last_summary;
  return absl::OkStatus();
}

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
    for (std::size_t count = 0; entry != all.end() && count < kLargestSlice; ++entry, ++count)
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
  RETURN_IF_ERROR(state_->database.transact([&]() -> Status {
    for (const Delivery& delivery : deliveries) {
      v1::Cursor& at = moved.try_emplace(delivery.node, cursor(delivery.node)).first->second;
      RETURN_IF_ERROR(state_->write(delivery, now, at, numbers.emplace_back()));
    }
    for (const auto& [node, at] : moved)
      RETURN_IF_ERROR(tables::save_cursor(state_->database, node, now, at));
    return absl::OkStatus();
  }));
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
  {
    const std::scoped_lock changing(state_->memory);
    state_->census.expire_nodes(now);
  }
  State::Round& round = state_->round;
  // The clock may be set back.
  round.began = std::min(round.began, now);
  if (!round.next && now - round.began >= kRound) RETURN_IF_ERROR(state_->begin_round(now));
  return state_->save_slice(now);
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
