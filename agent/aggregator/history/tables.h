#pragma once

// The history's SQL. Callers group writes into transactions.

#include <vector>

#include "agent/aggregator/history/database.h"
#include "agent/aggregator/history/series.h"

namespace plimsoll::v1 {
class Cursor;
class NumberedEntry;
class Summary;
}  // namespace plimsoll::v1

namespace plimsoll::aggregator::tables {

inline constexpr std::int64_t kSchemaVersion = 1;

// Makes the tables in a new file. It changes nothing in a file of another version.
Status open(Database& database, const std::filesystem::path& file);

Result<std::int64_t> add_summary(Database& database, const std::string& node, WallTime arrived,
                                 const v1::Summary& summary);
Status each_summary(Database& database,
                    const std::function<void(std::int64_t number, const std::string& node, WallTime arrived,
                                             const v1::Summary&)>& each);
Result<std::int64_t> last_summary(Database& database);
// Only a slice of them, so that no call takes long.
Status drop_summaries(Database& database, std::int64_t through);

Status save_series(Database& database, const Key& key, const Series& series, std::int64_t through);
// The estimator comes as it was stored.
Status each_series(Database& database, const std::function<void(Key, Series, const Blob& estimator)>& each);
Status drop_series(Database& database, const Series& series);
Result<std::vector<Tally>> read_tallies(Database& database, const Series& series, WallTime from, WallTime to);
Status drop_tallies(Database& database, const Series& series, WallTime before);

Status add_decision(Database& database, const std::string& node, WallTime arrived,
                    const v1::NumberedEntry& numbered);
Result<std::vector<Decision>> read_decisions(Database& database, const DecisionQuery& query);
// A slice of those that are old, or beyond the most that are kept.
Status drop_decisions(Database& database, WallTime before);

Status save_cursor(Database& database, const std::string& node, WallTime arrived, const v1::Cursor& cursor);
Status each_cursor(Database& database, const std::function<void(const std::string& node, v1::Cursor)>& each);
Result<std::vector<std::string>> drop_cursors(Database& database, WallTime before);

Result<bool> read_pause(Database& database);
Status save_pause(Database& database, bool paused);

}  // namespace plimsoll::aggregator::tables
