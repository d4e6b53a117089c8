#pragma once

// Turns series of readings into growth rates and into a verdict on thrashing.

#include <array>
#include <optional>
#include <vector>

#include "agent/model/snapshot.h"

namespace plimsoll::eviction {

// How far apart the samples are from which growth is judged.
inline constexpr Duration kGrowthSpacing = 250ms;

// The last few samples of one amount.
class Trend {
 public:
  // Samples are kept `spacing` apart, and "recent" means since the newest one that is at least that old.
  explicit Trend(ResourceKind kind, Duration spacing = kGrowthSpacing);

  void add(Time time, Quantity amount);
  bool empty() const { return added_ == 0; }

  // Growth per second up to the given reading; zero for a fall, for noise, or with no history.
  Quantity recent(Time time, Quantity amount) const;
  // The lesser of the recent rate and the rate over all samples. So neither an old spurt that has ended nor a
  // brief new one outweighs a leak.
  Quantity sustained(Time time, Quantity amount) const;

 private:
  struct Sample {
    Time time;
    Quantity amount;
  };
  Quantity rate(const Sample& from, Time time, Quantity amount) const;
  const Sample& back(std::size_t age) const { return samples_[(added_ - 1 - age) % samples_.size()]; }
  std::size_t size() const { return std::min(added_, samples_.size()); }

  Duration spacing_;
  // Growth below this, each second, is measuring noise.
  Quantity noise_;
  std::array<Sample, 16> samples_{};
  std::size_t added_ = 0;
};

// Both growth rates of one signal.
class Growth {
 public:
  explicit Growth(ResourceKind kind) : fine_(kind, 20ms), coarse_(kind) {}

  // Adds a sample, and sets the reading's rates.
  void judge(Time time, Quantity used, Reading& reading);

 private:
  Trend fine_;
  Trend coarse_;
};

// The pods' growth and the signal's are measured apart, so a small difference between them means nothing.
constexpr Quantity growth_outside(Quantity of_pods, Quantity of_all) {
  return of_pods < of_all / 2 ? of_all - of_pods : Quantity{};
}

// The lowest amount in each of the last sixty seconds.
class Minute {
 public:
  void add(Time time, Quantity amount);
  // Oldest first.
  std::vector<Quantity> seconds() const;

 private:
  std::array<Quantity, 60> lows_{};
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
