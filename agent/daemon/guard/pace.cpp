#include "agent/daemon/guard/pace.h"

#include <algorithm>

namespace plimsoll::daemon {

Pace pace_for(const MemoryReading& reading, const eviction::Lines& lines, bool has_probe,
              bool victim_stopping) {
  // The kernel moves free pages to a CPU in batches of up to this, so the figure can fall by that much at
  // once.
  constexpr Bytes kLargestStep = 8_MiB;
  // With the probe, the timer need cover only memory that no cgroup is charged for.
  const Bytes fastest_per_second = has_probe ? 1_GiB : 6_GiB;

  const Bytes available = eviction::effective_available(reading);
  const bool under_line = available < lines.highest();
  const Bytes next_level = !under_line               ? lines.highest()
                           : available > lines.floor ? lines.floor
                                                     : lines.floor / 2;
  const Bytes margin = (available - next_level - kLargestStep).at_least_zero();
  // A node may sit by its line for weeks, so full speed is for when memory moves.
  const bool moving = victim_stopping || reading.sustained_growth_per_second.count > 0 ||
                      reading.recent_growth_per_second.count > 0;
  const Duration shortest = !moving ? 50ms : has_probe ? 2ms : 1ms;
  // Under a line, time alone can change the verdict. And thrashing shows only by being watched.
  const bool cache_in_play = reading.kubelet_available < lines.highest();
  const Duration longest = under_line || victim_stopping ? 50ms : cache_in_play ? 250ms : 1s;
  const auto time_to_fill = std::chrono::duration_cast<Duration>(1s * (margin / fastest_per_second));
  return {.timer = std::clamp(time_to_fill, shortest, longest),
          .charges = std::max(margin / 2, moving ? 256_KiB : 2_MiB)};
}

Duration DutyCycle::rest_after(Time start, Time end) {
  credit_ = std::min(credit_ + (start - accounted_until_) / kOneIn, kBurst);
  credit_ += (end - start) / kOneIn - (end - start);
  accounted_until_ = end;
  return std::max(-credit_ * kOneIn, Duration::zero());
}

}  // namespace plimsoll::daemon
