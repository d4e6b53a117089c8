#pragma once

#include "agent/daemon/daemon.h"
#include "agent/serving/web.h"

namespace plimsoll::daemon {

// Null if the settings switch it off.
Result<std::unique_ptr<WebServer>> serve_metrics(Daemon& daemon);

}  // namespace plimsoll::daemon
