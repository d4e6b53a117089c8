#pragma once

#include <absl/status/status.h>

#include <string>

#include "cgroups/limits.h"

namespace plimsoll::cgroups {

// Sets a slice's or scope's limits until reboot, over the system bus.
absl::Status set_unit_limits(const std::string& unit, const LimitsUpdate& update);

}  // namespace plimsoll::cgroups
