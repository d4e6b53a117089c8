#pragma once

#include <sys/types.h>

#include <optional>
#include <vector>

#include "cgroups/file.h"

namespace plimsoll::cgroups {

// One process, held by a pidfd, so that a reused PID is never signalled. The descriptor becomes readable
// when the process has exited.
class Process {
 public:
  // Gives nothing unless `pid` is, now, in `cgroup` or below it.
  static std::optional<Process> open_in(const Path& cgroup, pid_t pid);

  int descriptor() const { return pidfd_.descriptor(); }
  bool signal(int number) const;
  bool has_exited() const;

  // Frees the memory of every killed process in or below `cgroup` with the caller's CPU time. Left alone, a
  // starved or throttled process could take seconds to do that.
  static void release_memory_of_killed(const Path& cgroup);

 private:
  explicit Process(pid_t pid);

  File pidfd_;
};

// The processes in and below `cgroup`.
std::vector<pid_t> processes_in(const Path& cgroup);

// Whether any process lives in or below the cgroup whose cgroup.events this is. Nothing if it was removed.
std::optional<bool> is_populated(const File& events);

}  // namespace plimsoll::cgroups
