// The default method. docs/recommendations.md says how it reasons.

#include <cmath>
#include <utility>

#include "agent/recommend/cpu_forecast.h"
#include "agent/recommend/model.h"
#include "agent/recommend/peaks.h"

namespace plimsoll::recommend {
namespace {

constexpr std::int64_t kSlot = 300;
constexpr std::size_t kDays = 8;

// Memory in two bytes: steps of half a percent from 1 MiB. 0 is "unknown".
using MemoryLevel = std::uint16_t;
constexpr double kMemoryStepsPerE = 200;

MemoryLevel memory_level(Bytes bytes) {
  return static_cast<MemoryLevel>(1 + std::ceil(std::log(std::max(bytes / 1_MiB, 1.0)) * kMemoryStepsPerE));
}

Bytes memory_at(MemoryLevel level) {
  return level == 0 ? Bytes{} : 1_MiB * std::exp((level - 1) / kMemoryStepsPerE);
}

// Moves `mean` towards `value` as the `count`th of its values.
void blend(float& mean, double value, double count) { mean += static_cast<float>((value - mean) / count); }

struct ForecastState {
  // Of the newest sample.
  std::int64_t time = 0;
  // The targets as they stood when the newest slot began.
  Bytes held_memory;
  Peaks<CpuLevel, kCpuSlots, kSlot> cpu;
  Peaks<CpuLevel, kDays * 24, kHour> cpu_by_hour;
  Peaks<MemoryLevel, kDays * 24, kHour> memory;
  // What was lacking at kills and rescues.
  Peaks<MemoryLevel, kDays, kDay> shortages;
  // Only a start moves these on.
  Peaks<MemoryLevel, kDays, kDay> starts;
  // In millicores, over about eight days.
  float mean_use = 0;
  float mean_request = 0;
  std::uint16_t slots_in_means = 0;
  CpuLevel held_cpu = 0;
  // Samples come often enough that the newest slot may get more.
  std::uint8_t slot_is_open = 0;
};

static_assert(sizeof(ForecastState) == 1232, "a change of layout needs a new format version");

class ForecastModel final : public PlainModel<ForecastModel, ForecastState> {
 public:
  void add(const Sample& sample) override {
    const std::int64_t time = unix_seconds(sample.time);
    advance_to(time);
    if (sample.cpu_cores) {
      // What throttling held back is unknown. Taking it for at most three times the use finds it in a few
      // steps.
      const CpuLevel demand = cpu_level(*sample.cpu_cores * 1000 / (1 - std::min(sample.throttled, 0.75)));
      state_.cpu.add(time, demand);
      state_.cpu_by_hour.add(time, demand);
    }
    if (sample.memory_peak) {
      const MemoryLevel peak = memory_level(*sample.memory_peak);
      state_.memory.add(time, peak);
      if (sample.starting) state_.starts.add(time, peak);
    }
  }

  // The step is from the limit, never from earlier advice, so kills at one limit do not add up.
  void add(const Shortage& shortage) override {
    const std::int64_t time = unix_seconds(shortage.time);
    advance_to(time);
    state_.shortages.add(time, memory_level(std::max(shortage.limit * 1.25, shortage.limit + 100_MiB)));
  }

  Advice advice(Pace pace, double days) const override {
    Advice advice;
    // While history is short, a request well above a steady target is no reason to disturb a pod.
    const double steady_tolerance = 1.25 + 1 / std::max(days, 0.1);
    if (auto hours = state_.cpu_by_hour.filled(); hours.count > 0) {
      if (const Millicores target = cpu_at(pace == Pace::kSteady ? 0 : next_cpu()); target.count > 0) {
        advice.cpu = {target * 0.95, target, target * 1.1};
      } else {
        const Millicores busy = cpu_at(hours.quantile(0.9));
        advice.cpu = {std::min(cpu_at(hours.quantile(0.5)), busy * 0.8), busy, busy * steady_tolerance};
      }
      advice.cpu_limit = std::max(cpu_at(state_.cpu_by_hour.highest()) * 2, 100_mCPU);
    }
    const Bytes peak = memory_at(state_.memory.highest());
    if (const Bytes proven = proven_memory(); peak.count > 0 || proven.count > 0) {
      if (pace == Pace::kSteady) {
        const Bytes target = std::max(peak * 1.15, proven).rounded_up(1_MiB);
        advice.memory = {std::max(peak * 1.05, proven), target, target * steady_tolerance};
      } else {
        const Bytes target = next_memory();
        advice.memory = {std::max(target * 0.98, proven), target, target * 1.1};
      }
      advice.start_unseen = state_.starts.highest() == 0;
      advice.memory_limit = std::max(peak * 1.3, proven).rounded_up(1_MiB);
    }
    return advice;
  }

 private:
  void advance_to(std::int64_t time) {
    if (time <= state_.time) return;
    if (state_.cpu.is_ahead(time)) {
      close_slot();
      state_.slot_is_open = time - state_.time < kSlot * 4 / 5;
    }
    state_.time = time;
    state_.cpu.add(time, 0);
    state_.cpu_by_hour.add(time, 0);
    state_.memory.add(time, 0);
    state_.shortages.add(time, 0);
  }

  void close_slot() {
    state_.slot_is_open = 0;
    const CpuLevel use = state_.cpu.at(0);
    const CpuLevel request = std::max(use, std::exchange(state_.held_cpu, next_cpu()));
    state_.held_memory = next_memory();
    if (use == 0) return;
    if (state_.slots_in_means < kDays * kDay / kSlot) ++state_.slots_in_means;
    blend(state_.mean_use, cpu_at(use).real(), state_.slots_in_means);
    blend(state_.mean_request, cpu_at(request).real(), state_.slots_in_means);
  }

  CpuLevel next_cpu() const {
    const CpuLevel latest = state_.cpu.at(0);
    // Part of a slot can show that more is needed, but not that less is.
    if (state_.slot_is_open && state_.held_cpu != 0) return std::max(state_.held_cpu, latest);
    const auto past = state_.cpu.filled();
    if (past.count == 0) return 0;
    // The idle share is 1 - use / request, so this is the request that would add 1 to it at the present
    // slope.
    const double dear = state_.mean_use > 0 ? state_.mean_request * state_.mean_request / state_.mean_use
                                            : cpu_at(past.levels[0]).real();
    return cheapest_request(past.all(), state_.held_cpu, dear);
  }

  // What starts and shortages showed to be needed.
  Bytes proven_memory() const {
    return std::max(memory_at(state_.starts.highest()) * 1.1, memory_at(state_.shortages.highest()));
  }

  Bytes next_memory() const {
    auto hours = state_.memory.filled();
    const MemoryLevel busy = hours.quantile(0.95);
    const Bytes spread = memory_at(busy) - memory_at(hours.quantile(0.5));

    // This hour and the last, and the same time on earlier days, looking ten minutes ahead.
    MemoryLevel expected = std::max({busy, state_.memory.at(0), state_.memory.at(1)});
    const std::size_t ahead = state_.time % kHour + 2 * kSlot >= kHour ? 1 : 0;
    for (std::size_t day = 1; day < kDays; ++day)
      expected = std::max({expected, state_.memory.at(day * 24), state_.memory.at(day * 24 - ahead)});

    // Until a day has been seen, the spread says little.
    const double novelty = 0.15 * std::max(1 - static_cast<double>(hours.count) / 24, 0.0);
    const Bytes likely = memory_at(expected) * (1.02 + novelty) + spread * 0.75;
    const Bytes need = std::max(std::min(likely, memory_at(state_.memory.highest()) * 1.28), proven_memory());
    const Bytes held = state_.held_memory;
    return need <= held && held <= need * 1.03 + 1_MiB ? held : (need * 1.01).rounded_up(1_MiB);
  }
};

}  // namespace

std::unique_ptr<Model> make_forecast_model() { return std::make_unique<ForecastModel>(); }

}  // namespace plimsoll::recommend
