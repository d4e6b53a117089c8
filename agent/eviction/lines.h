#pragma once

// Decides whether a resource is short enough to act.

#include <optional>

#include "agent/eviction/threshold.h"
#include "agent/model/snapshot.h"

namespace plimsoll::eviction {

struct LineSettings {
  // The operator's own line, which is used as given.
  std::optional<Threshold> explicit_line;
  // Kubelet's line, which is used only to get ahead of kubelet.
  Threshold kubelet_line;
  Threshold floor;
  Threshold soft_line;
  Duration soft_grace{};
  // Once an explicit or soft line has fired, the shortage lasts until this much above it is available.
  Threshold minimum_reclaim;

  bool operator==(const LineSettings&) const = default;
};

// The settings, worked out for one capacity. Zero means off.
struct Lines {
  Quantity line;
  bool is_explicit = false;
  Quantity floor;
  Quantity kubelet_line;
  Quantity minimum_reclaim;
  // Not zero for a soft line.
  Duration grace{};

  // Above this nothing is ever evicted by us.
  Quantity highest() const { return std::max(line, floor); }
};
Lines lines_for(const LineSettings& settings, Quantity capacity);
Lines soft_lines_for(const LineSettings& settings, Quantity capacity);

enum class Trigger { kExplicitLine, kAheadOfKubelet, kFloor, kSoftLine };

struct Shortage {
  Signal signal = Signal::kMemory;
  Trigger trigger = Trigger::kExplicitLine;
  Quantity available;
  // The line or the floor, whichever was crossed.
  Quantity threshold;
  bool thrashing = false;
  Quantity minimum_reclaim;
  Duration lasted{};
};

// How much must be freed to end a shortage.
inline Quantity deficit_of(const Shortage& shortage) {
  return shortage.threshold + shortage.minimum_reclaim - shortage.available;
}

std::optional<Shortage> worse_of(const std::optional<Shortage>& one, const std::optional<Shortage>& other);

// What `assess` remembers about one signal.
struct LineState {
  std::optional<Time> below_since;
  bool fired = false;
};

// Cache counts as free, except while growth is squeezing out cache that is in use.
Quantity effective_available(const Reading& reading);

std::optional<Shortage> assess(const Reading& reading, const Lines& lines, Time now, LineState& state);

// As kubelet gives a victim at the least.
inline constexpr Duration kGrace = 2s;

// Whether a victim can be left to stop by itself for a little longer.
bool margin_lasts(const Reading& reading, const Lines& lines);

// What may be handed out without coming near a line, ours or kubelet's.
Bytes spare_memory(const Reading& reading, const Lines& lines);

// How much cache to drop so that kubelet does not evict on its account; usually none.
Bytes cache_to_reclaim(const Reading& reading, const Lines& lines);

// At most `limit` evictions in any `period`.
class EvictionCap {
 public:
  EvictionCap(std::size_t limit, Duration period) : period_(period), latest_(limit) {}

  // When `evictions` more will be allowed. One period from now, if they never will.
  Time allows_at(std::size_t evictions, Time now) const;
  void count(Time time);

 private:
  Duration period_;
  std::vector<std::optional<Time>> latest_;
  std::size_t oldest_ = 0;
};

}  // namespace plimsoll::eviction
