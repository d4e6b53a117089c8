#pragma once

#include <cstdio>

#include "agent/model/result.h"

namespace plimsoll::cli {

enum ExitCode { kOk = 0, kFailed = 1, kUsage = 2, kPending = 3 };

inline ExitCode fail(const Status& status, ExitCode code) {
  fmt::print(stderr, "plimsoll: {}\n", message_of(status));
  return code;
}

// Says what went wrong, if anything did. An invalid argument is bad usage.
inline ExitCode conclude(const Status& status) {
  return status.ok() ? kOk : fail(status, absl::IsInvalidArgument(status) ? kUsage : kFailed);
}

}  // namespace plimsoll::cli
