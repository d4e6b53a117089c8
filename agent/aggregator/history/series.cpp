#include "agent/aggregator/history/series.h"

#include <algorithm>
#include <cmath>

namespace plimsoll::aggregator {
namespace {

// The weight that is left after `age`.
double faded(Duration age) { return std::exp(-seconds_in(std::max<Duration>(age, 0s)) / seconds_in(24h)); }

double blend(double mean, double value, double share) { return mean + (value - mean) * share; }

void count(Incidents& incidents, std::int64_t more, WallTime time) {
  if (more == 0) return;
  incidents.count += more;
  incidents.last = std::max(incidents.last, time);
}

}  // namespace

void Tally::merge(const Tally& later) {
  cpu_samples += later.cpu_samples;
  if (later.cpu_samples > 0) {
    point.cpu_mean_cores = blend(point.cpu_mean_cores.value_or(0), *later.point.cpu_mean_cores,
                                 static_cast<double>(later.cpu_samples) / static_cast<double>(cpu_samples));
  }
  point.time = later.point.time;
  point.cpu_peak_cores = std::max(point.cpu_peak_cores, later.point.cpu_peak_cores);
  point.memory_peak = std::max(point.memory_peak, later.point.memory_peak);
  point.resources = point.resources.overlaid(later.point.resources);
  if (later.point.cpu_target) point.cpu_target = later.point.cpu_target;
  if (later.point.memory_target) point.memory_target = later.point.memory_target;
  point.shortages += later.point.shortages;
}

void Series::add(const recommend::Sample& sample, const Resources* resources, Duration chart_step) {
  profile.estimator.add(sample);
  const double weight = faded(profile.last_seen - sample.time);
  note({{.time = sample.time,
         .cpu_mean_cores = sample.cpu_cores,
         .cpu_peak_cores = sample.cpu_cores,
         .memory_peak = sample.memory_peak},
        sample.cpu_cores ? 1 : 0},
       resources, chart_step);
  if (weight == 0) return;
  if (sample.cpu_cores) {
    cpu_weight += weight;
    profile.cpu_cores = blend(profile.cpu_cores.value_or(0), *sample.cpu_cores, weight / cpu_weight);
    profile.throttled = blend(profile.throttled, sample.throttled, weight / cpu_weight);
  }
  if (sample.memory_peak) {
    memory_weight += weight;
    profile.memory = Bytes{std::llround(
        blend(profile.memory.value_or(Bytes{}).real(), sample.memory_peak->real(), weight / memory_weight))};
  }
}

void Series::add(const recommend::Shortage& shortage, std::int64_t oom_kills, std::int64_t rescues,
                 const Resources& resources, Duration chart_step) {
  if (shortage.limit > Bytes{}) profile.estimator.add(shortage);
  count(profile.oom_kills, oom_kills, shortage.time);
  count(profile.rescues, rescues, shortage.time);
  note({{.time = shortage.time, .shortages = oom_kills + rescues}}, &resources, chart_step);
}

void Series::note(Tally tally, const Resources* resources, Duration chart_step) {
  const WallTime time = tally.point.time;
  if (resources != nullptr) tally.point.resources = *resources;
  if (profile.first_seen == WallTime{} || time < profile.first_seen) profile.first_seen = time;
  // Advice that has seen later samples says nothing about this time.
  if (time >= profile.last_seen) {
    const double left = faded(time - std::exchange(profile.last_seen, time));
    cpu_weight *= left;
    memory_weight *= left;
    if (resources != nullptr) profile.resources = *resources;
    const recommend::Advice advice = profile.estimator.advice();
    if (advice.cpu) tally.point.cpu_target = advice.cpu->target;
    if (advice.memory) tally.point.memory_target = advice.memory->target;
  }
  tally.point.time = time - time.time_since_epoch() % chart_step;
  const auto place = std::ranges::lower_bound(unsaved, tally.point.time, {},
                                              [](const Tally& each) { return each.point.time; });
  if (place != unsaved.end() && place->point.time == tally.point.time) {
    place->merge(tally);
  } else {
    unsaved.insert(place, tally);
  }
}

}  // namespace plimsoll::aggregator
