#pragma once

// A thin wrapper of SQLite, for one thread at a time.

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "agent/model/result.h"
#include "agent/model/units.h"

struct sqlite3;
struct sqlite3_stmt;

namespace plimsoll::aggregator {

// Bytes that need not be text.
struct Blob {
  std::string bytes;
};

inline std::int64_t to_unix(WallTime time) { return time.time_since_epoch() / 1s; }
inline WallTime from_unix(std::int64_t seconds) { return WallTime(std::chrono::seconds(seconds)); }

class Row {
 public:
  explicit Row(sqlite3_stmt* statement) : statement_(statement) {}

  // Takes the next columns.
  template <class... Values>
  void operator()(Values&... values) {
    ((get(values), ++column_), ...);
  }

 private:
  void get(std::int64_t& value) const;
  void get(double& value) const;
  void get(std::string& value) const;
  void get(Blob& value) const { get(value.bytes); }
  void get(WallTime& value) const;
  template <class Unit>
  void get(Amount<Unit>& value) const {
    get(value.count);
  }
  template <class Value>
  void get(std::optional<Value>& value) const {
    is_null() ? value.reset() : get(value.emplace());
  }
  bool is_null() const;

  sqlite3_stmt* statement_;
  int column_ = 0;
};

class Database {
 public:
  using EachRow = std::function<void(Row)>;

  Status open(const std::filesystem::path& file);
  Status script(const std::string& sql);
  // Rolled back if `work` fails.
  Status transact(const std::function<Status()>& work);

  // A statement is prepared once, so `sql` holds no values.
  template <class... Values>
  Status query(const std::string& sql, const EachRow& each, const Values&... values) {
    ASSIGN_OR_RETURN(sqlite3_stmt * statement, prepare(sql));
    [[maybe_unused]] int position = 0;
    (bind(statement, ++position, values), ...);
    return step_through(statement, each);
  }
  template <class... Values>
  Status run(const std::string& sql, const Values&... values) {
    return query(sql, nullptr, values...);
  }
  // The first column of the last row, or zero.
  Result<std::int64_t> number(const std::string& sql);
  std::int64_t last_id() const;

 private:
  struct Close {
    void operator()(sqlite3* connection) const;
    void operator()(sqlite3_stmt* statement) const;
  };

  static void bind(sqlite3_stmt* statement, int position, std::nullopt_t);
  static void bind(sqlite3_stmt* statement, int position, std::int64_t value);
  static void bind(sqlite3_stmt* statement, int position, double value);
  static void bind(sqlite3_stmt* statement, int position, const std::string& value);
  static void bind(sqlite3_stmt* statement, int position, const Blob& value);
  static void bind(sqlite3_stmt* statement, int position, WallTime value) {
    bind(statement, position, to_unix(value));
  }
  template <class Unit>
  static void bind(sqlite3_stmt* statement, int position, Amount<Unit> value) {
    bind(statement, position, value.count);
  }
  template <class Value>
  static void bind(sqlite3_stmt* statement, int position, const std::optional<Value>& value) {
    value ? bind(statement, position, *value) : bind(statement, position, std::nullopt);
  }

  Result<sqlite3_stmt*> prepare(const std::string& sql);
  Status step_through(sqlite3_stmt* statement, const EachRow& each);
  Status failure() const;

  std::string name_;
  std::unique_ptr<sqlite3, Close> connection_;
  std::map<std::string, std::unique_ptr<sqlite3_stmt, Close>> statements_;
};

}  // namespace plimsoll::aggregator
