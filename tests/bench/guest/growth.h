#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>

#include "sampling.h"

namespace witness {

enum class Resource { kBytes, kInodes, kPids };

struct Growth {
  pid_t pid;
  std::string directory;  // On the filesystem whose bytes or inodes run out.
  Resource resource;
  std::int64_t line;
  Time patience;
};

// Starts the process's work, follows it until it is gone, and prints what happened as JSON.
void watch_growth(const Growth& growth);

}  // namespace witness
