#pragma once

// The journal and the doctor's findings, for a terminal.

#include <span>
#include <string>

#include "agent/api/node.pb.h"
#include "agent/model/signal.h"

namespace plimsoll::cli {

// Columns have fixed widths, so that entries can be printed as they come.
std::string render_event_heading(const v1::JournalEntry& first);
std::string render_event(const v1::JournalEntry& entry);

// A bar for each second, with a mark at the height of `line`.
std::string render_graph(std::span<const double> amounts, double line,
                         ResourceKind kind = ResourceKind::kMemory);

std::string render_explanation(const v1::Explanation& explanation);
std::string render_replay(const v1::Replay& replay);
std::string render_checkup(const v1::Checkup& checkup);

}  // namespace plimsoll::cli
