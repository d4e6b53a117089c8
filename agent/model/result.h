#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>
#include <fmt/format.h>

#include <string>
#include <utility>

namespace plimsoll {

using Status = absl::Status;
template <class Value>
using Result = absl::StatusOr<Value>;

inline std::string message_of(const Status& status) { return std::string(status.message()); }

template <class... Arguments>
Status invalid(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  return absl::InvalidArgumentError(fmt::format(format, std::forward<Arguments>(arguments)...));
}

// The same failure, saying where it arose.
inline Status within(std::string_view context, const Status& status) {
  return {status.code(), fmt::format("{}: {}", context, message_of(status))};
}

}  // namespace plimsoll

#define RETURN_IF_ERROR(expression)                                                        \
  do {                                                                                     \
    if (absl::Status macro_status = (expression); !macro_status.ok()) return macro_status; \
  } while (false)

#define PLIMSOLL_JOIN_TOKENS(left, right) left##right
#define PLIMSOLL_JOIN(left, right) PLIMSOLL_JOIN_TOKENS(left, right)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration, and `result` is a name.
#define PLIMSOLL_ASSIGN_OR_RETURN(result, target, ...) \
  auto result = (__VA_ARGS__);                         \
  if (!result.ok()) return result.status();            \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)

#define ASSIGN_OR_RETURN(target, ...) \
  PLIMSOLL_ASSIGN_OR_RETURN(PLIMSOLL_JOIN(result_, __COUNTER__), target, __VA_ARGS__)
