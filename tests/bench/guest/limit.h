#pragma once

#include <sys/types.h>

#include <string>

#include "sampling.h"

namespace witness {

// Starts a burst, and prints as JSON how long after it reached memory.high its memory.max changed.
void watch_lift(pid_t pid, const std::string& cgroup, Time patience);

// Prints as JSON when memory.max stopped being `limit`.
void watch_change(std::int64_t limit, const std::string& cgroup, Time patience);

}  // namespace witness
