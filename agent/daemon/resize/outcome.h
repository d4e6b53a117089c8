#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "agent/resize/plan.h"

namespace plimsoll::daemon {

// How a resize ended.
struct Outcome {
  enum class End { kDone, kUnchanged, kPlanned, kRefused, kPending, kFailed };
  End end = End::kUnchanged;
  // For the last three: why, with a reason.
  Status problem;
  resize::Plan plan;
  bool record_first = false;
  std::vector<std::string> notes;
};

constexpr std::string_view name_of(Outcome::End end) {
  constexpr std::string_view kNames[] = {"done", "unchanged", "planned", "refused", "pending", "failed"};
  return kNames[static_cast<std::size_t>(end)];
}

}  // namespace plimsoll::daemon
