#pragma once

#include <atomic>

namespace plimsoll::daemon {

// The off switches. While either is on, nothing new is begun. A pause still finishes what was under way.
struct Mode {
  const bool dry_run = false;
  std::atomic<bool> paused = false;

  bool acting() const { return !dry_run && !paused; }
};

}  // namespace plimsoll::daemon
