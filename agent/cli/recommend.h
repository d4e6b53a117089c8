#pragma once

// `plimsoll recommend`: the aggregator's estimators, on a file.

#include <cstdio>
#include <string>

#include "agent/model/result.h"

namespace plimsoll::cli {

struct RecommendOptions {
  std::string file;
  std::string estimator = "default";
  // Empty for the estimator's own.
  std::string min_cpu;
  std::string min_memory;
  bool steady = false;
};

// Prints a row for each time in the file, from the samples up to that time.
Status print_targets(const RecommendOptions& options, std::FILE* out);

}  // namespace plimsoll::cli
