#pragma once

// What both long-running programs do with their process and their state.

#include <string>

#include "agent/model/result.h"
#include "cgroups/file.h"

namespace plimsoll {

// Makes the lock's directory too. The lock lasts as long as the file stays open.
Result<cgroups::File> take_lock(const cgroups::Path& path, std::string_view program);

// Atomic, for its owner alone, and on disk when it returns.
Status replace_file(const cgroups::Path& path, const std::string& text);

}  // namespace plimsoll
