#pragma once

// Keeps the daemon working while the node is out of memory and CPU.

#include "agent/model/result.h"

namespace plimsoll::daemon {

// Call it before the first thread starts.
void prepare_process();

// Call it once start-up has freed what it borrowed.
Status lock_memory();

// For the calling thread: real-time priority, and a stack and heap that will not fault.
Status become_realtime(int priority);
// Both are under the kernel's interrupt threads, which run at 50.
inline constexpr int kGuardPriority = 40;
inline constexpr int kDiskGuardPriority = 30;

}  // namespace plimsoll::daemon
