#pragma once

// How soon the guard must look again, and how much CPU it may use.

#include "agent/eviction/lines.h"

namespace plimsoll::daemon {

struct Pace {
  Duration timer = 1s;
  // How much growth the probe may let pass before it wakes us.
  Quantity step = 1_GiB;
};

Pace quicker_of(const Pace& one, const Pace& other);

// For one signal. `victim_stopping`: a stop signal is out, and memory's margin decides when a kill follows.
Pace pace_for(const Reading& reading, const eviction::Lines& lines, bool has_probe, bool victim_stopping);

// Keeps a real-time thread to a fifth of a CPU, apart from short bursts.
class DutyCycle {
 public:
  // How long to rest after working from `start` to `end`.
  Duration rest_after(Time start, Time end);

 private:
  static constexpr int kOneIn = 5;
  static constexpr Duration kBurst = 200ms;

  Duration credit_ = kBurst;
  Time accounted_until_;
};

}  // namespace plimsoll::daemon
