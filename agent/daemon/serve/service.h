#pragma once

#include <memory>

#include "agent/daemon/daemon.h"

namespace plimsoll::daemon {

// Serves the CLI on the daemon's Unix socket until it is destroyed.
class Service {
 public:
  static Result<std::unique_ptr<Service>> start(Daemon& daemon);
  virtual ~Service() = default;
};

}  // namespace plimsoll::daemon
