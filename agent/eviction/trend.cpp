#include "agent/eviction/trend.h"

#include <algorithm>

namespace plimsoll::eviction {

Trend::Trend(ResourceKind kind, Duration spacing) : spacing_(spacing), noise_(256_KiB) {
  if (kind == ResourceKind::kInodes) noise_ = {16};
  if (kind == ResourceKind::kPids) noise_ = {8};
}

void Trend::add(Time time, Quantity amount) {
  if (added_ > 0 && time - back(0).time < spacing_) return;
  samples_[added_++ % samples_.size()] = {time, amount};
}

Quantity Trend::rate(const Sample& from, Time time, Quantity amount) const {
  if (time <= from.time) return {};
  const Quantity per_second = (amount - from.amount).at_least_zero() * (1 / seconds_in(time - from.time));
  return per_second > noise_ ? per_second : Quantity{};
}

Quantity Trend::recent(Time time, Quantity amount) const {
  if (added_ == 0) return {};
  const bool newest_is_too_young = time - back(0).time < spacing_ && size() > 1;
  return rate(back(newest_is_too_young ? 1 : 0), time, amount);
}

Quantity Trend::sustained(Time time, Quantity amount) const {
  if (added_ == 0) return {};
  // Samples are sparse while nothing moves, and those long past would only dilute a new leak.
  const Duration horizon = spacing_ * samples_.size();
  std::size_t oldest = std::min<std::size_t>(1, size() - 1);
  while (oldest + 1 < size() && time - back(oldest + 1).time <= horizon) ++oldest;
  // The lowest point counts, so that growth after a fall, such as a restart, is still growth.
  Quantity lowest = amount;
  for (std::size_t age = 0; age <= oldest; ++age) lowest = std::min(lowest, back(age).amount);
  // However short the history, it counts as the whole horizon, or one spurt would be taken for a steep leak.
  return std::min(recent(time, amount),
                  rate({std::min(back(oldest).time, time - horizon), lowest}, time, amount));
}

void Growth::judge(Time time, Quantity used, Reading& reading) {
  reading.recent_growth_per_second = fine_.recent(time, used);
  reading.sustained_growth_per_second = coarse_.sustained(time, used);
  fine_.add(time, used);
  coarse_.add(time, used);
}

void Minute::add(Time time, Quantity amount) {
  const std::int64_t second = time.time_since_epoch() / 1s;
  if (first_ < 0 || second - last_ >= std::ssize(lows_)) {
    first_ = second;
    last_ = second - 1;
  }
  // A second with no reading gets this one.
  while (last_ < second) lows_[++last_ % std::ssize(lows_)] = amount;
  Quantity& low = lows_[last_ % std::ssize(lows_)];
  low = std::min(low, amount);
}

std::vector<Quantity> Minute::seconds() const {
  std::vector<Quantity> lows;
  for (std::int64_t second = std::max(first_, last_ + 1 - std::ssize(lows_)); first_ >= 0 && second <= last_;
       ++second) {
    lows.push_back(lows_[second % std::ssize(lows_)]);
  }
  return lows;
}

void ThrashDetector::add(Time time, bool reclaiming, Bytes refaulted) {
  // Well above the odd refault of a healthy node, and well below what the slowest disk delivers.
  constexpr Bytes kThrashingPerSecond = 4_MiB;
  if (last_) {
    const bool refaulting =
        refaulted - last_->refaulted >= kThrashingPerSecond * seconds_in(time - last_->time);
    windows_in_a_row_ = reclaiming && refaulting ? std::min(windows_in_a_row_ + 1, 2) : 0;
  }
  last_ = Sample{time, refaulted};
}

}  // namespace plimsoll::eviction
