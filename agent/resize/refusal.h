#pragma once

#include <string>

#include "agent/model/result.h"

namespace plimsoll::resize {

// Why a resize did not happen, or has not finished. Users see these names.
namespace reason {
inline constexpr const char* kInvalid = "Invalid";
inline constexpr const char* kQosChange = "QosChange";
inline constexpr const char* kBelowUsage = "BelowUsage";
inline constexpr const char* kRestartRequired = "RestartRequired";
inline constexpr const char* kNoRoom = "NoRoom";
inline constexpr const char* kStaticPolicy = "StaticPolicy";
inline constexpr const char* kDenied = "Denied";
inline constexpr const char* kUnsupported = "Unsupported";
inline constexpr const char* kUnavailable = "Unavailable";
inline constexpr const char* kDeferred = "Deferred";
inline constexpr const char* kInfeasible = "Infeasible";
inline constexpr const char* kStuck = "Stuck";
}  // namespace reason

Status refusal(const char* reason, const std::string& message);

template <class... Arguments>
Status refuse(const char* reason, fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  return refusal(reason, fmt::format(format, std::forward<Arguments>(arguments)...));
}

// A failure that is no refusal counts as Unavailable.
std::string reason_of(const Status& status);

}  // namespace plimsoll::resize
