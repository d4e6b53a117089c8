// The upstream VerticalPodAutoscaler's recommender at its defaults, rounding included.

#include <array>
#include <cmath>

#include "agent/recommend/model.h"

namespace plimsoll::recommend {
namespace {

constexpr int kBuckets = 176;
constexpr double kGrowth = 1.05;
constexpr double kNegligible = 0.0001;
constexpr double kFirstCpuBucket = 0.01;
constexpr double kFirstMemoryBucket = 1e7;

// Weights halve each day. Values are in widths of the first bucket.
class FadingHistogram {
 public:
  // A negative weight takes back what was added.
  void add(double value, double weight, std::int64_t time) {
    if (time > reference_ + 100 * kDay) move_reference(time);
    weight *= std::exp2(static_cast<double>(time - reference_) / kDay);
    for (double* sum : {&weights_[bucket_of(value)], &total_}) {
      *sum += weight;
      if (weight < 0 && *sum < kNegligible) *sum = 0;
    }
  }

  bool empty() const { return total_ < kNegligible; }

  // The number of the bucket after the one that reaches this share of the weight.
  int bucket_above(double share) const {
    int last = kBuckets - 1;
    while (last > 0 && weights_[last] < kNegligible) --last;
    int bucket = 0;
    for (double sum = weights_[0]; bucket < last && sum < share * total_;) sum += weights_[++bucket];
    return std::min(bucket + 1, kBuckets - 1);
  }

 private:
  static int bucket_of(double value) {
    if (value < 1) return 0;
    const double bucket = std::log(value * (kGrowth - 1) + 1) / std::log(kGrowth);
    return static_cast<int>(std::min<double>(bucket, kBuckets - 1));
  }

  void move_reference(std::int64_t time) {
    const std::int64_t midnight = (time + kDay / 2) / kDay * kDay;
    const double factor = std::exp2(static_cast<double>(reference_ - midnight) / kDay);
    for (double& weight : weights_) weight *= factor;
    total_ *= factor;
    reference_ = midnight;
  }

  std::array<double, kBuckets> weights_{};
  double total_ = 0;
  std::int64_t reference_ = 0;
};

template <class AmountType>
std::optional<Range<AmountType>> range_of(const FadingHistogram& histogram, double first_bucket,
                                          double per_unit, double confidence) {
  if (histogram.empty()) return std::nullopt;
  const auto with_margin = [&](double share) {
    const double edge = first_bucket * (std::pow(kGrowth, histogram.bucket_above(share)) - 1) / (kGrowth - 1);
    const auto amount = amount_of<AmountType>(edge * per_unit);
    return amount + amount * 0.15;
  };
  // With no history upstream's upper bound is infinite; ours is that of one minute's.
  confidence = std::max(confidence, 60.0 / kDay);
  return Range<AmountType>{with_margin(0.5) * std::pow(1 + 0.001 / confidence, -2), with_margin(0.9),
                           with_margin(0.95) * (1 + 1 / confidence)};
}

struct VpaState {
  FadingHistogram cpu;
  // One peak a day.
  FadingHistogram memory;
  std::int64_t cpu_samples = 0;
  // The day that is under way.
  std::int64_t day_end = 0;
  Bytes day_peak;
};

class VpaModel final : public PlainModel<VpaModel, VpaState> {
 public:
  void add(const Sample& sample) override {
    const std::int64_t time = unix_seconds(sample.time);
    if (sample.cpu_cores) {
      const double cores = std::round(*sample.cpu_cores * 1000) / 1000;
      state_.cpu.add(cores / kFirstCpuBucket, 0.1, time);
      ++state_.cpu_samples;
    }
    if (sample.memory_peak) add_peak(time, *sample.memory_peak);
  }

  void add(const Shortage& shortage) override {
    add_peak(unix_seconds(shortage.time), std::max(shortage.limit * 1.2, shortage.limit + 100_MiB));
  }

  Advice advice(Pace /*pace*/, double days) const override {
    const double confidence = std::min(days, static_cast<double>(state_.cpu_samples) / 1440);
    return {.cpu = range_of<Millicores>(state_.cpu, kFirstCpuBucket, 1000, confidence),
            .memory = range_of<Bytes>(state_.memory, kFirstMemoryBucket, 1, confidence)};
  }

 private:
  void add_peak(std::int64_t time, Bytes peak) {
    if (state_.day_end == 0) state_.day_end = time;
    if (time >= state_.day_end) {
      state_.day_end += ((time - state_.day_end) / kDay + 1) * kDay;
    } else {
      // As upstream, a day that begins with a reading of zero keeps that for its peak.
      if (time < state_.day_end - kDay || state_.day_peak == Bytes{} || peak <= state_.day_peak) return;
      state_.memory.add(state_.day_peak.real() / kFirstMemoryBucket, -1, state_.day_end);
    }
    state_.day_peak = peak;
    state_.memory.add(peak.real() / kFirstMemoryBucket, 1, state_.day_end);
  }
};

}  // namespace

std::unique_ptr<Model> make_vpa_model() { return std::make_unique<VpaModel>(); }

}  // namespace plimsoll::recommend
