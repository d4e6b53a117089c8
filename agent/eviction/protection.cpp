#include "agent/eviction/protection.h"

#include <fnmatch.h>

#include <algorithm>

namespace plimsoll::eviction {

Protection protection_of(const Pod& pod, bool holds_agent, std::span<const std::string> patterns) {
  constexpr std::int32_t kSystemCriticalPriority = 2'000'000'000;
  if (holds_agent) return Protection::kAgent;
  if (pod.is_static) return Protection::kStatic;
  if (pod.finished) return Protection::kFinished;
  if (!pod.priority) return Protection::kUnknownPriority;
  if (*pod.priority >= kSystemCriticalPriority) return Protection::kCritical;
  const auto matches = [name = pod.full_name()](const std::string& pattern) {
    return ::fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
  };
  return std::ranges::any_of(patterns, matches) ? Protection::kConfigured : Protection::kNone;
}

}  // namespace plimsoll::eviction
