#pragma once

// Reads a CSV of timestamp, cpu_cores and memory_bytes.

#include <deque>
#include <string>

#include "agent/recommend/estimator.h"

namespace plimsoll::cli {

// Oldest first. "-" is standard input, and either may be gzipped.
Result<std::deque<recommend::Sample>> read_usage_file(const std::string& path);

}  // namespace plimsoll::cli
