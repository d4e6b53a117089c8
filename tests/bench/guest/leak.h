#pragma once

#include <sys/types.h>

#include <string>

#include "sampling.h"

namespace witness {

// How a guard tells that memory is short.
enum class Formula {
  kMemAvailable,  // MemAvailable is under `line` bytes.
  kEarlyoom,      // MemAvailable is under `line` percent of itself plus AnonPages.
  kKubelet,       // Capacity less the root cgroup's working set is under `line` bytes.
};

struct Leak {
  pid_t pid;
  std::string cgroup;
  Formula formula;
  double line;
  Time patience;
};

// Starts the leak, follows it until its memory is back, and prints what happened as JSON.
void watch_leak(const Leak& leak);

}  // namespace witness
