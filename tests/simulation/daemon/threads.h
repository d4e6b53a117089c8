#pragma once

// The daemon's threads take turns on one, by a clock that moves only when the simulation says so.

#include <functional>

#include "agent/model/units.h"

namespace plimsoll::simulation {

// Thrown through the daemon's code, wherever it is, in place of a SIGKILL.
struct Crash {};
// Call it just before and just after each effect that would outlive the daemon.
void maybe_crash();

// `move_the_world` is called first in each step.
void reset_time(std::function<void(Duration)> move_the_world);

// Time passes, and then each worker that is due has its turn. So does a job, unless one is already waiting.
void take_step();
// In a job, steps go on meanwhile. For a worker no time passes.
void wait_for(Duration duration);

}  // namespace plimsoll::simulation
