#include "cgroups/brake.h"

#include <string>

#include "cgroups/hierarchy.h"
#include "cgroups/note.h"

namespace plimsoll::cgroups {
namespace {

constexpr const char* kMark = "user.plimsoll.brake";

std::optional<std::int64_t> read_mark(const Path& cgroup) {
  return parse_number(read_note(cgroup, kMark).value_or(""));
}

bool release_if_ours(const Path& cgroup) {
  const auto mark = read_mark(cgroup);
  if (!mark) return false;
  const File high = File::for_both(cgroup / "memory.high");
  return high.read_number() == mark && high.write_number(kUnlimited);
}

}  // namespace

absl::Status set_brake(const Path& cgroup, std::int64_t bytes) {
  const File high = File::for_both(cgroup / "memory.high");
  const auto present = high.read_number();
  if (!present) return errno_status("cannot read memory.high");
  if (*present != kUnlimited) {
    if (present != read_mark(cgroup))
      return absl::AlreadyExistsError("kubelet or another tool has set memory.high");
    if (*present == bytes) return absl::OkStatus();
    high.write_number(kUnlimited);
  }
  // The mark comes first, so that there is never a brake without one.
  const std::string value = std::to_string(bytes);
  if (!write_note(cgroup, kMark, value) || !high.write(value)) {
    return errno_status("cannot set memory.high");
  }
  return absl::OkStatus();
}

void release_brake(const Path& cgroup) {
  release_if_ours(cgroup);
  remove_note(cgroup, kMark);
}

// Marks stay: a daemon that only hung may be about to write the memory.high that goes with one.
int release_all_brakes(const Path& cgroup) {
  int released = release_if_ours(cgroup) ? 1 : 0;
  for (const Path& child : child_cgroups(cgroup)) released += release_all_brakes(child);
  return released;
}

}  // namespace plimsoll::cgroups
