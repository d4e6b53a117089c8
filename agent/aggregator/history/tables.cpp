#include "agent/aggregator/history/tables.h"

#include "agent/api/fleet.pb.h"

namespace plimsoll::aggregator::tables {
namespace {

constexpr std::int64_t kMostDecisions = 1'000'000;

// Times are Unix seconds. A summary stays until every series that it touched has been saved.
constexpr const char* kSchema = R"(
CREATE TABLE summaries (id INTEGER PRIMARY KEY AUTOINCREMENT, node TEXT, arrived INT, summary BLOB);
CREATE TABLE series (
  id INTEGER PRIMARY KEY, namespace TEXT, workload TEXT, container TEXT, saved_through INT, estimator BLOB,
  first_seen INT, last_seen INT, cpu_request INT, cpu_limit INT, memory_request INT, memory_limit INT,
  cpu_cores REAL, memory INT, throttled REAL, cpu_weight REAL, memory_weight REAL,
  oom_kills INT, last_oom_kill INT, rescues INT, last_rescue INT);
CREATE TABLE points (
  series INT, time INT, cpu_samples INT, cpu_mean_cores REAL, cpu_peak_cores REAL, memory_peak INT,
  cpu_request INT, cpu_limit INT, memory_request INT, memory_limit INT, cpu_target INT, memory_target INT,
  shortages INT, PRIMARY KEY (series, time)) WITHOUT ROWID;
CREATE TABLE decisions (
  id INTEGER PRIMARY KEY AUTOINCREMENT, node TEXT, sequence INT, time TEXT, arrived INT, kind TEXT, pod TEXT,
  entry BLOB, UNIQUE (node, sequence, time));
CREATE INDEX decisions_by_node ON decisions (node);
CREATE INDEX decisions_by_kind ON decisions (kind);
CREATE INDEX decisions_by_pod ON decisions (pod);
CREATE TABLE cursors (node TEXT PRIMARY KEY, arrived INT, cursor BLOB) WITHOUT ROWID;
CREATE TABLE switches (name TEXT PRIMARY KEY, value INT) WITHOUT ROWID;
)";

// Each of these lists a row's columns once, for reading and for writing.
template <class SeriesType, class Visitor>
auto with_columns_of_series(SeriesType& series, Visitor visit) {
  auto& profile = series.profile;
  auto& [cpu, memory] = profile.resources;
  return visit(profile.first_seen, profile.last_seen, cpu.request, cpu.limit, memory.request, memory.limit,
               profile.cpu_cores, profile.memory, profile.throttled, series.cpu_weight, series.memory_weight,
               profile.oom_kills.count, profile.oom_kills.last, profile.rescues.count, profile.rescues.last);
}

template <class Visitor>
auto with_columns_of_tally(Tally& tally, Visitor visit) {
  Point& point = tally.point;
  auto& [cpu, memory] = point.resources;
  return visit(point.time, tally.cpu_samples, point.cpu_mean_cores, point.cpu_peak_cores, point.memory_peak,
               cpu.request, cpu.limit, memory.request, memory.limit, point.cpu_target, point.memory_target,
               point.shortages);
}

Status save_tally(Database& database, const Series& series, const Tally& tally) {
  ASSIGN_OR_RETURN(const auto stored, read_tallies(database, series, tally.point.time, tally.point.time));
  Tally whole = stored.empty() ? Tally{} : stored.front();
  whole.merge(tally);
  return with_columns_of_tally(whole, [&](const auto&... columns) {
    return database.run("REPLACE INTO points VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?)", series.id, columns...);
  });
}

}  // namespace

Status open(Database& database, const std::filesystem::path& file) {
  RETURN_IF_ERROR(database.open(file));
  ASSIGN_OR_RETURN(const std::int64_t version, database.number("PRAGMA user_version"));
  if (version != 0 && version != kSchemaVersion) {
    return absl::FailedPreconditionError(
        fmt::format("{} has schema version {}, and this release reads version {}", file.string(), version,
                    kSchemaVersion));
  }
  RETURN_IF_ERROR(database.script(
      "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 67108864;"
      "PRAGMA temp_store = MEMORY; PRAGMA secure_delete = OFF"));
  if (version != 0) return absl::OkStatus();
  return database.transact(
      [&] { return database.script(fmt::format("{} PRAGMA user_version = {}", kSchema, kSchemaVersion)); });
}

Result<std::int64_t> add_summary(Database& database, const std::string& node, WallTime arrived,
                                 const v1::Summary& summary) {
  RETURN_IF_ERROR(database.run("INSERT INTO summaries VALUES (NULL,?,?,?)", node, arrived,
                               Blob{summary.SerializeAsString()}));
  return database.last_id();
}

Status each_summary(
    Database& database,
    const std::function<void(std::int64_t, const std::string&, WallTime, const v1::Summary&)>& each) {
  v1::Summary summary;
  return database.query("SELECT * FROM summaries ORDER BY id", [&](Row row) {
    std::int64_t number = 0;
    std::string node;
    WallTime arrived;
    Blob stored;
    row(number, node, arrived, stored);
    if (summary.ParseFromString(stored.bytes)) each(number, node, arrived, summary);
  });
}

Result<std::int64_t> last_summary(Database& database) {
  return database.number("SELECT seq FROM sqlite_sequence WHERE name = 'summaries'");
}

Status drop_summaries(Database& database, std::int64_t through) {
  return database.run("DELETE FROM summaries WHERE id <= min(?, (SELECT min(id) FROM summaries) + 1000)",
                      through);
}

Status save_series(Database& database, const Key& key, const Series& series, std::int64_t through) {
  for (const Tally& tally : series.unsaved) RETURN_IF_ERROR(save_tally(database, series, tally));
  return with_columns_of_series(series, [&](const auto&... columns) {
    return database.run("REPLACE INTO series VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)", series.id,
                        key.namespace_name, key.workload, key.container, through,
                        Blob{series.profile.estimator.serialized()}, columns...);
  });
}

Status each_series(Database& database, const std::function<void(Key, Series, const Blob&)>& each) {
  return database.query("SELECT * FROM series", [&](Row row) {
    Key key;
    Series series;
    Blob estimator;
    row(series.id, key.namespace_name, key.workload, key.container, series.saved_through, estimator);
    with_columns_of_series(series, row);
    each(std::move(key), std::move(series), estimator);
  });
}

Status drop_series(Database& database, const Series& series) {
  RETURN_IF_ERROR(drop_tallies(database, series, WallTime::max()));
  return database.run("DELETE FROM series WHERE id = ?", series.id);
}

Result<std::vector<Tally>> read_tallies(Database& database, const Series& series, WallTime from,
                                        WallTime to) {
  std::vector<Tally> tallies;
  const auto take = [&tallies](Row row) {
    std::int64_t id = 0;
    row(id);
    with_columns_of_tally(tallies.emplace_back(), row);
  };
  RETURN_IF_ERROR(
      database.query("SELECT * FROM points WHERE series = ? AND time BETWEEN ? AND ? ORDER BY time", take,
                     series.id, from, to));
  return tallies;
}

Status drop_tallies(Database& database, const Series& series, WallTime before) {
  return database.run("DELETE FROM points WHERE series = ? AND time < ?", series.id, before);
}

Status add_decision(Database& database, const std::string& node, WallTime arrived,
                    const v1::NumberedEntry& numbered) {
  const v1::JournalEntry& entry = numbered.entry();
  // The aggregator's own have no sequence, and no two nulls clash.
  const auto sequence =
      node.empty() ? std::nullopt : std::optional(static_cast<std::int64_t>(numbered.sequence()));
  return database.run("INSERT OR IGNORE INTO decisions VALUES (NULL,?,?,?,?,?,?,?)", node, sequence,
                      entry.time(), arrived, entry.kind(), entry.pod(), Blob{entry.SerializeAsString()});
}

Result<std::vector<Decision>> read_decisions(Database& database, const DecisionQuery& query) {
  std::vector<Decision> decisions;
  const auto take = [&](Row row) {
    Decision decision;
    Blob stored;
    row(decision.id, decision.node, stored);
    auto entry = std::make_shared<v1::JournalEntry>();
    if (!entry->ParseFromString(stored.bytes)) return;
    if (!query.with_inputs) entry->clear_inputs();
    entry->set_node(decision.node);
    decision.entry = std::move(entry);
    decisions.push_back(std::move(decision));
  };
  const char* index = !query.pod.empty()    ? "INDEXED BY decisions_by_pod"
                      : !query.node.empty() ? "INDEXED BY decisions_by_node"
                                            : "";
  const std::string sql = fmt::format(
      "SELECT id, node, entry FROM decisions {} WHERE id > ?1 AND id < ?2{}{}{} ORDER BY id {} LIMIT ?6",
      index, query.node.empty() ? "" : " AND node = ?3", query.pod.empty() ? "" : " AND pod = ?4",
      query.kind.empty() ? "" : " AND kind = ?5", query.oldest_first ? "ASC" : "DESC");
  RETURN_IF_ERROR(database.query(sql, take, query.after.value_or(0), query.before.value_or(INT64_MAX),
                                 query.node, query.pod, query.kind, std::int64_t{query.limit}));
  return decisions;
}

Status drop_decisions(Database& database, WallTime before) {
  return database.run(
      "DELETE FROM decisions WHERE id < (SELECT min(id) FROM decisions) + 500 "
      "AND (arrived < ? OR id <= (SELECT max(id) FROM decisions) - ?)",
      before, kMostDecisions);
}

Status save_cursor(Database& database, const std::string& node, WallTime arrived, const v1::Cursor& cursor) {
  return database.run("REPLACE INTO cursors VALUES (?,?,?)", node, arrived, Blob{cursor.SerializeAsString()});
}

Status each_cursor(Database& database, const std::function<void(const std::string&, v1::Cursor)>& each) {
  return database.query("SELECT node, cursor FROM cursors", [&each](Row row) {
    std::string node;
    Blob stored;
    row(node, stored);
    if (v1::Cursor cursor; cursor.ParseFromString(stored.bytes)) each(node, std::move(cursor));
  });
}

Result<std::vector<std::string>> drop_cursors(Database& database, WallTime before) {
  std::vector<std::string> nodes;
  RETURN_IF_ERROR(database.query(
      "DELETE FROM cursors WHERE arrived < ? RETURNING node",
      [&nodes](Row row) { row(nodes.emplace_back()); }, before));
  return nodes;
}

Result<bool> read_pause(Database& database) {
  ASSIGN_OR_RETURN(const std::int64_t value,
                   database.number("SELECT value FROM switches WHERE name = 'paused'"));
  return value != 0;
}

Status save_pause(Database& database, bool paused) {
  return database.run("REPLACE INTO switches VALUES ('paused', ?)", std::int64_t{paused});
}

}  // namespace plimsoll::aggregator::tables
