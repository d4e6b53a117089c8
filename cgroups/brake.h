#pragma once

// A brake is a memory.high that we set. An extended attribute on the cgroup holds its value, so that any
// process can tell it from somebody else's memory.high and release it, with no other state.

#include <absl/status/status.h>

#include <cstdint>

#include "cgroups/file.h"

namespace plimsoll::cgroups {

// Does nothing if the brake is already there. Fails with AlreadyExists where memory.high is somebody else's.
// May block while the kernel reclaims.
absl::Status set_brake(const Path& cgroup, std::int64_t bytes);

void release_brake(const Path& cgroup);

// Releases every brake in and below `cgroup`, and counts them.
int release_all_brakes(const Path& cgroup);

}  // namespace plimsoll::cgroups
