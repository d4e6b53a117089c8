#pragma once

// Text in an extended attribute of a cgroup. It is in the kernel's memory, so it outlasts our process, needs
// no disk, and goes when the cgroup does.

#include <optional>
#include <string>
#include <string_view>

#include "cgroups/file.h"

namespace plimsoll::cgroups {

std::optional<std::string> read_note(const Path& cgroup, const char* name);
// On failure errno says why.
bool write_note(const Path& cgroup, const char* name, std::string_view text);
void remove_note(const Path& cgroup, const char* name);

}  // namespace plimsoll::cgroups
