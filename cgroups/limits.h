#pragma once

// Reads and writes the limits of a cgroup. Writes may block, so none belongs on an emergency path.

#include <absl/status/statusor.h>

#include <cstdint>
#include <optional>

#include "cgroups/file.h"
#include "cgroups/hierarchy.h"

namespace plimsoll::cgroups {

struct Limits {
  std::int64_t memory_bytes = kUnlimited;
  std::int64_t cpu_quota_microseconds = kUnlimited;
  std::int64_t cpu_period_microseconds = 100'000;
};

// What is absent stays as it is.
struct LimitsUpdate {
  std::optional<std::int64_t> memory_bytes;
  std::optional<std::int64_t> cpu_quota_microseconds;
  std::int64_t cpu_period_microseconds = 100'000;
  std::optional<std::int64_t> cpu_weight;
};

absl::StatusOr<Limits> read_limits(const Path& cgroup);

// crun keeps a container's processes in a child cgroup, with a second copy of the memory limit. Closed if
// there is no such child.
File open_inner_memory_limit(const Path& container);
// Does not block. A limit other than `from` is the container's own doing, and stays.
void raise_inner_memory_limit(const File& inner, std::int64_t from, std::int64_t to);

// Goes through systemd under its driver, which would undo a direct write at its next reload.
absl::Status write_limits(const Path& cgroup, Driver driver, const LimitsUpdate& update);

// Asks the kernel to reclaim up to `bytes`. Falling short is no error.
absl::Status reclaim(const Path& cgroup, std::int64_t bytes);

}  // namespace plimsoll::cgroups
