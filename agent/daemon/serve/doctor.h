#pragma once

#include "agent/api/node.pb.h"
#include "agent/daemon/daemon.h"

namespace plimsoll::daemon {

// Checks all that the daemon depends on, and says how to mend each fault.
v1::Checkup examine(Daemon& daemon);

}  // namespace plimsoll::daemon
