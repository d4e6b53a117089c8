#include "agent/daemon/guard/pace.h"

#include <algorithm>

namespace plimsoll::daemon {

namespace {

// How a resource can move.
struct Habits {
  // The figure can fall by this much at once.
  Quantity jump;
  // The fastest growth that the timer must cover: with a probe, only what that cannot see.
  Quantity fastest_probed;
  Quantity fastest;
  // Of the probe's step.
  Quantity smallest_moving;
  Quantity smallest_still;
  // A longer step would leave too few samples to tell who has been growing.
  Quantity largest;
  Duration longest_probed;
};

constexpr Habits habits_of(ResourceKind kind) {
  switch (kind) {
    case ResourceKind::kMemory:
      // The kernel moves free pages to a CPU in batches.
      return {8_MiB, 1_GiB, 6_GiB, 256_KiB, 2_MiB, 1_GiB, 1s};
    case ResourceKind::kDisk:
      return {{}, 64_MiB, 2_GiB, 64_KiB, 2_MiB, 64_MiB, 5s};
    case ResourceKind::kInodes:
      return {{}, {500}, {100'000}, {4}, {64}, {4096}, 5s};
    case ResourceKind::kPids:
      return {{}, {10}, {100'000}, {1}, {16}, {4096}, 1s};
  }
  return {};
}

}  // namespace

Pace quicker_of(const Pace& one, const Pace& other) {
  return {std::min(one.timer, other.timer), std::min(one.step, other.step)};
}

Pace pace_for(const Reading& reading, const eviction::Lines& lines, bool has_probe, bool victim_stopping) {
  const ResourceKind kind = kind_of(reading.signal);
  const Habits habits = habits_of(kind);
  const Quantity available = eviction::effective_available(reading);
  const bool under_line = available < lines.highest();
  const Quantity next_level = !under_line               ? lines.highest()
                              : available > lines.floor ? lines.floor
                                                        : lines.floor / 2;
  const Quantity margin = (available - next_level - habits.jump).at_least_zero();
  // A node may sit by its line for weeks, so full speed is for when something moves.
  const bool moving = victim_stopping || reading.sustained_growth_per_second.count > 0 ||
                      reading.recent_growth_per_second.count > 0;
  const Duration at_rest = kind == ResourceKind::kMemory ? 50ms : 250ms;
  const Duration shortest = !moving ? at_rest : has_probe ? 2ms : 1ms;
  // Under a line, time alone can change the verdict. And thrashing shows only by being watched.
  const bool cache_in_play = reading.kubelet_available < lines.highest();
  const Duration longest = under_line || victim_stopping ? at_rest
                           : cache_in_play               ? 250ms
                           : has_probe                   ? habits.longest_probed
                                                         : 1s;
  const Quantity fastest =
      std::max(has_probe ? habits.fastest_probed : habits.fastest, reading.sustained_growth_per_second * 2);
  const auto time_to_fill = std::chrono::duration_cast<Duration>(1s * std::min(margin / fastest, 60.0));
  return {.timer = std::clamp(time_to_fill, shortest, longest),
          .step = std::clamp(margin / 2, moving ? habits.smallest_moving : habits.smallest_still,
                             habits.largest)};
}

Duration DutyCycle::rest_after(Time start, Time end) {
  credit_ = std::min(credit_ + (start - accounted_until_) / kOneIn, kBurst);
  credit_ += (end - start) / kOneIn - (end - start);
  accounted_until_ = end;
  return std::max(-credit_ * kOneIn, Duration::zero());
}

}  // namespace plimsoll::daemon
