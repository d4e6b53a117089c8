#pragma once

#include <vector>

#include "agent/settings/settings.h"
#include "cgroups/file.h"

namespace plimsoll::daemon {

// The right to guard the node, which one daemon has at a time. It lasts as long as these locks stay open.
using Tenure = std::vector<cgroups::File>;

// With `handover` it waits for the other daemon to step down. Cancelled if a stop signal comes first.
Result<Tenure> take_tenure(const Settings& settings);

// True if a newer daemon wants the node.
bool must_step_down(const Settings& settings);
// The fresh start that follows will stand by, in case the newer daemon fails. Call it with no other thread
// left.
void note_stepping_down();

}  // namespace plimsoll::daemon
