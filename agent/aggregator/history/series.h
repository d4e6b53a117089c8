#pragma once

#include <vector>

#include "agent/aggregator/history/values.h"

namespace plimsoll::aggregator {

// A point, with what it takes to merge another into it.
struct Tally {
  Point point;
  std::int64_t cpu_samples = 0;

  void merge(const Tally& later);
};

// All that is known of one key. It does no I/O.
struct Series {
  std::int64_t id = 0;
  Profile profile;
  // How many samples' worth stands behind the profile's means.
  double cpu_weight = 0;
  double memory_weight = 0;

  // The stored copy holds every summary up to this one.
  std::int64_t saved_through = 0;
  // What the stored chart lacks. It is empty if nothing has changed.
  std::vector<Tally> unsaved;

  void add(const recommend::Sample& sample, const Resources* resources, Duration chart_step);
  void add(const recommend::Shortage& shortage, std::int64_t oom_kills, std::int64_t rescues,
           const Resources& resources, Duration chart_step);

 private:
  void note(Tally tally, const Resources* resources, Duration chart_step);
};

}  // namespace plimsoll::aggregator
