#pragma once

// Private to the history: what it holds, and how that gets to and from the disk.

#include <mutex>
#include <shared_mutex>

#include "agent/aggregator/history/census.h"
#include "agent/aggregator/history/database.h"
#include "agent/api/fleet.pb.h"

namespace plimsoll::aggregator {

// A summary is first stored whole, and then added to the census. Series are saved later, a few at a time.
struct History::State {
  // The most series that are gone through with a lock held.
  static constexpr std::size_t kLargestSlice = 2000;

  explicit State(Options given) : options(std::move(given)) {}

  Status load();
  Status write(const Delivery& delivery, WallTime now, v1::Cursor& cursor, std::int64_t& number);
  Status maintain(WallTime now);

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

 private:
  Status rebuild_estimator(Series& series);
  Status fit_to_disk();
  Status begin_round(WallTime now);
  Status save_slice(WallTime now);
};

}  // namespace plimsoll::aggregator
