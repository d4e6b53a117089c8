#pragma once

#include "agent/api/node.pb.h"
#include "agent/daemon/discovery/directory.h"
#include "agent/daemon/resize/pipeline.h"

namespace plimsoll::daemon {

// Puts an operator's request through the pipeline. A refusal is a reply like any other.
v1::ResizeReply serve_resize(const v1::ResizeRequest& request, const Directory& directory,
                             Pipeline& pipeline);

}  // namespace plimsoll::daemon
