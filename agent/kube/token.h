#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "agent/model/result.h"

namespace plimsoll::kube {

inline constexpr std::size_t kLargestToken = 64 << 10;

// Without what an editor or a shell puts around it. One that no header could carry is an error.
Result<std::string> clean_token(std::string_view text);

// The same from a file, which must hold one.
Result<std::string> read_token(const std::filesystem::path& file, std::size_t max_bytes = kLargestToken);

}  // namespace plimsoll::kube
