#pragma once

#include "agent/settings/settings.h"

namespace plimsoll::daemon {

// Sends the log to standard error through a bounded queue, so that a stuck reader stalls nobody.
void start_logging(const Settings& settings);

}  // namespace plimsoll::daemon
