#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

namespace plimsoll::recommend {

// The highest level in each of the latest `kSlots` spans of time. Level 0 means that there was no sample.
// Neither the order of samples nor a repeated one makes a difference.
template <class Level, std::size_t kSlots, std::int64_t kSeconds>
class Peaks {
 public:
  bool is_ahead(std::int64_t time) const { return time / kSeconds > newest_; }

  void add(std::int64_t time, Level level) {
    const auto slot = static_cast<std::uint32_t>(time / kSeconds);
    if (slot > newest_) {
      const std::size_t steps = std::min<std::size_t>(slot - newest_, kSlots);
      std::shift_right(levels_.begin(), levels_.end(), steps);
      std::fill_n(levels_.begin(), steps, Level{});
      newest_ = slot;
    }
    if (const std::size_t age = newest_ - slot; age < kSlots) levels_[age] = std::max(levels_[age], level);
  }

  // Age 0 is the newest slot.
  Level at(std::size_t age) const { return levels_[age]; }
  Level highest() const { return std::ranges::max(levels_); }

  // The levels of the slots that have a sample, newest first.
  struct Filled {
    std::array<Level, kSlots> levels;
    std::size_t count = 0;

    std::span<const Level> all() const { return {levels.data(), count}; }
    // Reorders the levels.
    Level quantile(double share) {
      if (count == 0) return 0;
      const auto nth = levels.begin() + static_cast<std::ptrdiff_t>(share * static_cast<double>(count));
      std::nth_element(levels.begin(), nth, levels.begin() + count);
      return *nth;
    }
  };

  Filled filled() const {
    Filled result;
    for (const Level level : levels_)
      if (level != 0) result.levels[result.count++] = level;
    return result;
  }

 private:
  std::uint32_t newest_ = 0;
  std::array<Level, kSlots> levels_{};
};

}  // namespace plimsoll::recommend
