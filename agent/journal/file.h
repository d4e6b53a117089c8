#pragma once

#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <string>

#include "agent/model/result.h"
#include "cgroups/file.h"

namespace plimsoll::journal {

// Numbered records in a file of fixed size. Its blocks are taken when it is made, so a full disk stops
// nothing. Records fill one half and then the other, which drops the oldest half. Each has a checksum, so a
// crash can lose only the one being written, and damage only those that it touches. Safe to share between
// threads.
class File {
 public:
  static constexpr std::int64_t kDefaultSize = 8 << 20;

  explicit File(cgroups::Path path, std::int64_t size = kDefaultSize);

  // On disk when it returns. After DataLoss or OutOfRange, trying the same record again would not help.
  Status append(const std::string& payload);

  // The oldest record after `sequence`, which is moved on to it. Start from zero.
  std::optional<std::string> next(std::uint64_t& sequence) const;

 private:
  struct Place {
    std::uint64_t sequence = 0;
    std::int64_t offset = 0;
    std::int64_t end = 0;
  };

  Status open();
  std::optional<std::string> read_at(Place& place) const;
  std::optional<Place> find_record(std::int64_t from, std::int64_t end, std::uint64_t after) const;
  std::deque<Place> scan_half(std::int64_t start) const;

  const cgroups::Path path_;
  const std::int64_t half_;
  mutable std::mutex mutex_;
  cgroups::File file_;
  bool writable_ = false;
  // Oldest first.
  std::deque<Place> places_;
};

}  // namespace plimsoll::journal
