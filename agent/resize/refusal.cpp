#include "agent/resize/refusal.h"

#include <absl/strings/cord.h>

namespace plimsoll::resize {
namespace {
constexpr const char* kReasonKey = "plimsoll.io/reason";
}

Status refusal(const char* reason, const std::string& message) {
  Status status = absl::FailedPreconditionError(message);
  status.SetPayload(kReasonKey, absl::Cord(reason));
  return status;
}

std::string reason_of(const Status& status) {
  return std::string(status.GetPayload(kReasonKey).value_or(absl::Cord(reason::kUnavailable)));
}

}  // namespace plimsoll::resize
