#pragma once

// The daemon's state as API replies, for the CLI and the metrics alike.

#include "agent/api/node.pb.h"
#include "agent/daemon/daemon.h"

namespace plimsoll::daemon {

v1::StatusReply view_status(Daemon& daemon);
v1::ResizedPods view_resized(const Daemon& daemon);
Result<v1::PodsReply> view_pods(Daemon& daemon, const std::string& signal_name);

}  // namespace plimsoll::daemon
