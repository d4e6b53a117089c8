#include "cgroups/brake.h"

#include <sys/xattr.h>

#include <array>
#include <string>

#include "cgroups/hierarchy.h"

namespace plimsoll::cgroups {
namespace {

constexpr const char* kMark = "user.plimsoll.brake";

std::optional<std::int64_t> read_mark(const Path& cgroup) {
  std::array<char, 32> buffer;
  const ssize_t size = ::getxattr(cgroup.c_str(), kMark, buffer.data(), buffer.size());
  return size > 0 ? parse_number(std::string_view(buffer.data(), size)) : std::nullopt;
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
  if (::setxattr(cgroup.c_str(), kMark, value.data(), value.size(), 0) != 0 || !high.write(value)) {
    return errno_status("cannot set memory.high");
  }
  return absl::OkStatus();
}

void release_brake(const Path& cgroup) {
  release_if_ours(cgroup);
  ::removexattr(cgroup.c_str(), kMark);
}

// Marks stay: a daemon that only hung may be about to write the memory.high that goes with one.
int release_all_brakes(const Path& cgroup) {
  int released = release_if_ours(cgroup) ? 1 : 0;
  for (const Path& child : child_cgroups(cgroup)) released += release_all_brakes(child);
  return released;
}

}  // namespace plimsoll::cgroups
