#include "agent/aggregator/history/database.h"

#include <sqlite3.h>

namespace plimsoll::aggregator {

void Row::get(std::int64_t& value) const { value = sqlite3_column_int64(statement_, column_); }

void Row::get(double& value) const { value = sqlite3_column_double(statement_, column_); }

void Row::get(std::string& value) const {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_, column_));
  value = bytes == nullptr ? std::string() : std::string(bytes, sqlite3_column_bytes(statement_, column_));
}

void Row::get(WallTime& value) const { value = from_unix(sqlite3_column_int64(statement_, column_)); }

bool Row::is_null() const { return sqlite3_column_type(statement_, column_) == SQLITE_NULL; }

void Database::Close::operator()(sqlite3* connection) const { sqlite3_close(connection); }

void Database::Close::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }

Status Database::open(const std::filesystem::path& file) {
  name_ = file;
  sqlite3* connection = nullptr;
  const int code = sqlite3_open_v2(file.c_str(), &connection,
                                   SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, nullptr);
  connection_.reset(connection);
  if (code != SQLITE_OK) return failure();
  sqlite3_busy_timeout(connection, 1000);
  return absl::OkStatus();
}

Status Database::script(const std::string& sql) {
  const int code = sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr);
  return code == SQLITE_OK ? absl::OkStatus() : failure();
}

Status Database::transact(const std::function<Status()>& work) {
  RETURN_IF_ERROR(run("BEGIN"));
  Status status = work();
  if (status.ok()) status = run("COMMIT");
  // SQLite may have rolled back already.
  if (!status.ok()) run("ROLLBACK").IgnoreError();
  return status;
}

Result<std::int64_t> Database::number(const std::string& sql) {
  std::int64_t value = 0;
  RETURN_IF_ERROR(query(sql, [&value](Row row) { row(value); }));
  return value;
}

std::int64_t Database::last_id() const { return sqlite3_last_insert_rowid(connection_.get()); }

void Database::bind(sqlite3_stmt* statement, int position, std::nullopt_t) {
  sqlite3_bind_null(statement, position);
}

void Database::bind(sqlite3_stmt* statement, int position, std::int64_t value) {
  sqlite3_bind_int64(statement, position, value);
}

void Database::bind(sqlite3_stmt* statement, int position, double value) {
  sqlite3_bind_double(statement, position, value);
}

void Database::bind(sqlite3_stmt* statement, int position, const std::string& value) {
  sqlite3_bind_text64(statement, position, value.data(), value.size(), SQLITE_STATIC, SQLITE_UTF8);
}

void Database::bind(sqlite3_stmt* statement, int position, const Blob& value) {
  sqlite3_bind_blob64(statement, position, value.bytes.data(), value.bytes.size(), SQLITE_STATIC);
}

Result<sqlite3_stmt*> Database::prepare(const std::string& sql) {
  auto& kept = statements_[sql];
  if (!kept) {
    sqlite3_stmt* statement = nullptr;
    if (sqlite3_prepare_v2(connection_.get(), sql.c_str(), -1, &statement, nullptr) != SQLITE_OK)
      return failure();
    kept.reset(statement);
  }
  return kept.get();
}

Status Database::step_through(sqlite3_stmt* statement, const EachRow& each) {
  int code = sqlite3_step(statement);
  for (; code == SQLITE_ROW; code = sqlite3_step(statement)) {
    if (each) each(Row(statement));
  }
  Status status = code == SQLITE_DONE ? absl::OkStatus() : failure();
  sqlite3_reset(statement);
  return status;
}

Status Database::failure() const {
  return absl::UnavailableError(fmt::format("{}: {}", name_, sqlite3_errmsg(connection_.get())));
}

}  // namespace plimsoll::aggregator
