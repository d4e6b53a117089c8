#pragma once

#include <deque>
#include <optional>
#include <string>

#include "agent/api/fleet.pb.h"
#include "agent/journal/file.h"
#include "agent/model/units.h"

namespace plimsoll::daemon {

// What the aggregator has yet to acknowledge: summaries, which wait here, and the journal's entries, which
// wait in the journal. For one thread at a time.
class Outbox {
 public:
  // Beyond this, the oldest summaries go.
  static constexpr Bytes kCapacity = 2_MiB;
  // The most of each kind that may be on the way at once.
  static constexpr std::size_t kWindow = 16;

  Outbox(const journal::File& journal, std::uint64_t run) : journal_(journal), run_(run) {}

  // Numbers it.
  void add(v1::Summary summary);
  // A new stream begins, and the aggregator has this much.
  void resume(const v1::Cursor& stored);
  void acknowledge(const v1::Cursor& stored);
  std::optional<v1::Upstream> next();

  std::size_t waiting() const { return summaries_.size(); }
  std::uint64_t dropped() const { return dropped_; }

 private:
  void pop_summary();
  std::optional<v1::NumberedEntry> entry_after(std::uint64_t& sequence) const;

  const journal::File& journal_;
  const std::uint64_t run_;
  // Serialized, which is several times smaller. The last has the number `last_summary_`.
  std::deque<std::string> summaries_;
  std::uint64_t last_summary_ = 0;
  std::size_t summaries_sent_ = 0;
  Bytes size_;
  std::uint64_t dropped_ = 0;

  std::uint64_t last_entry_sent_ = 0;
  std::deque<std::pair<std::uint64_t, std::string>> entries_on_the_way_;
};

}  // namespace plimsoll::daemon
