#include "agent/eviction/lines.h"

#include <algorithm>

namespace plimsoll::eviction {
namespace {

// Kubelet looks every 10 s, and then gives a container at least 2 s.
constexpr Duration kKubeletReaction = 12s;

// A dip below kubelet's line that ends sooner than this is a passing spike.
constexpr Duration kSpike = 1s;

// With fewer left, starting a container can fail, however slow the leak.
constexpr Quantity kFewestPids{32};

}  // namespace

Lines lines_for(const LineSettings& settings, Quantity capacity) {
  const Quantity kubelet_line = settings.kubelet_line.of(capacity);
  const Quantity floor = settings.floor.of(capacity);
  if (!settings.explicit_line) return {.line = kubelet_line, .floor = floor, .kubelet_line = kubelet_line};
  const Quantity line = settings.explicit_line->of(capacity);
  return {.line = line,
          .is_explicit = true,
          .floor = std::min(floor, line),
          .kubelet_line = kubelet_line,
          .minimum_reclaim = settings.minimum_reclaim.of(capacity)};
}

Lines soft_lines_for(const LineSettings& settings, Quantity capacity) {
  return {.line = settings.soft_line.of(capacity),
          .is_explicit = true,
          .minimum_reclaim = settings.minimum_reclaim.of(capacity),
          .grace = settings.soft_grace};
}

std::optional<Shortage> worse_of(const std::optional<Shortage>& one, const std::optional<Shortage>& other) {
  return !one || (other && other->available < one->available) ? other : one;
}

Quantity effective_available(const Reading& reading) {
  // Thrashing with no growth is a workload larger than the node, which no eviction mends. And the figure
  // never goes under kubelet's, so a stock node with the same line would evict too.
  const bool squeezed = reading.thrashing && reading.sustained_growth_per_second.count > 0;
  return squeezed ? std::min(reading.available, reading.kubelet_available) : reading.available;
}

std::optional<Shortage> assess(const Reading& reading, const Lines& lines, Time now, LineState& state) {
  const Quantity available = effective_available(reading);
  if (available >= lines.line + (state.fired ? lines.minimum_reclaim : Quantity{})) {
    state = {};
  } else if (!state.below_since) {
    state.below_since = now;
  }
  const auto shortage = [&](Trigger trigger, Quantity threshold) {
    state.fired = true;
    return Shortage{reading.signal,
                    trigger,
                    available,
                    threshold,
                    available < reading.available,
                    lines.minimum_reclaim,
                    now - state.below_since.value_or(now)};
  };
  const Quantity growth = reading.sustained_growth_per_second;
  const bool outruns_kubelet = growth * seconds_in(kKubeletReaction) > available;
  const ResourceKind kind = kind_of(reading.signal);
  // A spike on a disk can last long and still pass, so we wait until little of kubelet's margin is left.
  if (is_storage(kind) && !lines.is_explicit) {
    if (available >= lines.floor || !outruns_kubelet) return std::nullopt;
    return shortage(Trigger::kAheadOfKubelet, lines.line);
  }
  // A large node can rest under the floor and be well.
  const bool distressed = growth * seconds_in(1min) > available || reading.thrashing ||
                          (kind == ResourceKind::kPids && available < kFewestPids);
  if (available < lines.floor && (distressed || lines.is_explicit))
    return shortage(Trigger::kFloor, lines.is_explicit ? lines.line : lines.floor);
  if (!state.below_since) return std::nullopt;
  if (lines.is_explicit) {
    if (now - *state.below_since < lines.grace) return std::nullopt;
    return shortage(lines.grace > 0s ? Trigger::kSoftLine : Trigger::kExplicitLine, lines.line);
  }
  if (outruns_kubelet && now - *state.below_since >= kSpike)
    return shortage(Trigger::kAheadOfKubelet, lines.line);
  return std::nullopt;
}

bool margin_lasts(const Reading& reading, const Lines& lines) {
  // Memory comes back with the kill. Files may stay, and tasks multiply, so they get far less rope.
  if (kind_of(reading.signal) != ResourceKind::kMemory) {
    const Quantity growth = std::max(reading.recent_growth_per_second, reading.sustained_growth_per_second);
    return growth * seconds_in(kGrace) <= reading.available / 100;
  }
  // Far longer than a kill takes to stop growth.
  constexpr Duration kSafety = 100ms;
  return reading.available - reading.recent_growth_per_second * seconds_in(kSafety) > lines.floor / 2;
}

Bytes spare_memory(const Reading& reading, const Lines& lines) {
  // The figure wanders by about this much on a still node.
  constexpr Bytes kWander = 32_MiB;
  const Quantity highest = std::max(lines.highest(), lines.kubelet_line);
  return as_bytes(effective_available(reading) - highest - kWander).at_least_zero();
}

Bytes cache_to_reclaim(const Reading& reading, const Lines& lines) {
  if (lines.kubelet_line.count == 0 || reading.thrashing) return {};
  const Quantity cushion = std::max<Quantity>(lines.kubelet_line / 2, 128_MiB);
  if (reading.kubelet_available >= lines.kubelet_line + cushion) return {};
  const Quantity wanted = lines.kubelet_line + cushion * 2 - reading.kubelet_available;
  // Where the two figures agree, the memory is really in use.
  return as_bytes(std::min(wanted, reading.available - reading.kubelet_available)).at_least_zero();
}

Time EvictionCap::allows_at(std::size_t evictions, Time now) const {
  if (evictions > latest_.size()) return now + period_;
  const std::optional<Time> must_expire =
      evictions > 0 ? latest_[(oldest_ + evictions - 1) % latest_.size()] : std::nullopt;
  return must_expire ? std::max(now, *must_expire + period_) : now;
}

void EvictionCap::count(Time time) {
  latest_[oldest_] = time;
  oldest_ = (oldest_ + 1) % latest_.size();
}

}  // namespace plimsoll::eviction
