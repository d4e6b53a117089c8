#pragma once

#include "activities.h"
#include "options.h"

namespace load {

// Forks a child that sleeps for ever. False if the kernel refuses.
bool fork_idle_child();

// Forks, executes a program that exits at once, and waits for it.
void run_program();

// Each step leaves one more task of `kind` behind: a process, a thread or a zombie.
Activity multiply(const Options& options);

}  // namespace load
