#pragma once

// Turns series of readings into growth rates and into a verdict on thrashing.

#include <array>
#include <optional>
#include <vector>

#include "agent/model/units.h"

namespace plimsoll::eviction {

// Growth below this is measuring noise.
inline constexpr Bytes kNoisePerSecond = 256_KiB;

// The last few samples of one amount.
class Trend {
 public:
  // Samples are kept `spacing` apart, and "recent" means since the newest one that is at least that old.
  explicit Trend(Duration spacing) : spacing_(spacing) {}

  void add(Time time, Bytes amount);

  // Growth per second up to the given reading; zero for a fall, for noise, or with no history.
  Bytes recent(Time time, Bytes amount) const;
  // The lesser of the recent rate and the rate over all samples. So neither an old spurt that has ended nor a
  // brief new one outweighs a leak.
  Bytes sustained(Time time, Bytes amount) const;

 private:
  struct Sample {
    Time time;
    Bytes amount;
  };
  static Bytes rate(const Sample& from, Time time, Bytes amount);
  const Sample& back(std::size_t age) const { return samples_[(added_ - 1 - age) % samples_.size()]; }
  std::size_t size() const { return std::min(added_, samples_.size()); }

  Duration spacing_;
  std::array<Sample, 16> samples_{};
  std::size_t added_ = 0;
};

// The lowest amount in each of the last sixty seconds.
class Minute {
 public:
  void add(Time time, Bytes amount);
  // Oldest first.
  std::vector<Bytes> seconds() const;

 private:
  std::array<Bytes, 60> lows_{};
  std::int64_t first_ = -1;
  std::int64_t last_ = -1;
};

// Cache is thrashing when reclaim runs and dropped pages are read back, window after window.
class ThrashDetector {
 public:
  static constexpr Duration kWindow = 500ms;

  bool due(Time time) const { return !last_ || time - last_->time >= kWindow; }
  // `reclaiming`: this level itself ran reclaim in the window. `refaulted` is a running total.
  void add(Time time, bool reclaiming, Bytes refaulted);
  bool thrashing() const { return windows_in_a_row_ >= 2; }

 private:
  struct Sample {
    Time time;
    Bytes refaulted;
  };
  std::optional<Sample> last_;
  int windows_in_a_row_ = 0;
};

}  // namespace plimsoll::eviction
