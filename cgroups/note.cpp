#include "cgroups/note.h"

#include <sys/xattr.h>

namespace plimsoll::cgroups {

std::optional<std::string> read_note(const Path& cgroup, const char* name) {
  ssize_t size = ::getxattr(cgroup.c_str(), name, nullptr, 0);
  if (size <= 0) return std::nullopt;
  std::string text(size, '\0');
  size = ::getxattr(cgroup.c_str(), name, text.data(), text.size());
  return size > 0 ? std::optional(text.substr(0, size)) : std::nullopt;
}

bool write_note(const Path& cgroup, const char* name, std::string_view text) {
  return ::setxattr(cgroup.c_str(), name, text.data(), text.size(), 0) == 0;
}

void remove_note(const Path& cgroup, const char* name) { ::removexattr(cgroup.c_str(), name); }

}  // namespace plimsoll::cgroups
