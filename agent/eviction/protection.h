#pragma once

#include <span>
#include <string>

#include "agent/model/snapshot.h"

namespace plimsoll::eviction {

// `patterns` are the operator's NAMESPACE/NAME globs.
Protection protection_of(const Pod& pod, bool holds_agent, std::span<const std::string> patterns);

}  // namespace plimsoll::eviction
