#pragma once

#include <filesystem>
#include <span>

#include "agent/api/node.pb.h"
#include "agent/model/result.h"

namespace plimsoll::journal {

// Makes each stored decision again. Keys in `config`, if that is not empty, replace the settings of the time.
Result<v1::Replay> replay(std::span<const v1::JournalEntry> entries, const std::filesystem::path& config);

}  // namespace plimsoll::journal
