#pragma once

#include <string>

#include "activities.h"
#include "options.h"

namespace load {

// Each step writes one block. lab/load.py describes the modes.
Activity write_blocks(const Options& options);

// Each step creates one empty file.
Activity create_files(const Options& options);

// Each step fills the disk until `leave` MiB are free, keeps it so for `stay_ms`, and gives it all back.
Activity spike(const Options& options);

// Each step runs a program and writes its output. After `count` of them the tree is cleaned.
Activity build(const Options& options);

}  // namespace load
