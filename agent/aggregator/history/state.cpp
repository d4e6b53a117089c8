#include "agent/aggregator/history/state.h"

#include <spdlog/spdlog.h>

#include "agent/aggregator/history/tables.h"
#include "agent/model/quantity.h"

namespace plimsoll::aggregator {
namespace {

// Every series is saved once in a round, which bounds what a restart has to go through again.
constexpr Duration kRound = 5min;
constexpr Duration kShortestRetention = 6h;

}  // namespace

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
  const Status saved = database.transact([&]() -> Status {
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
  });
  RETURN_IF_ERROR(saved);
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

Status History::State::maintain(WallTime now) {
  {
    const std::scoped_lock changing(memory);
    census.expire_nodes(now);
  }
  // The clock may be set back.
  round.began = std::min(round.began, now);
  if (!round.next && now - round.began >= kRound) RETURN_IF_ERROR(begin_round(now));
  return save_slice(now);
}

}  // namespace plimsoll::aggregator
