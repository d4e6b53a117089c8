#pragma once

#include "agent/api/node.pb.h"

namespace plimsoll::journal {

// What was short, why the entry's pod went and why the others did not. The entry must have inputs.
v1::Story story_of(const v1::JournalEntry& entry);

}  // namespace plimsoll::journal
