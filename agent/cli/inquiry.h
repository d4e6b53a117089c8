#pragma once

// Answers that are put together on this side of the socket.

#include <filesystem>

#include "agent/cli/connection.h"
#include "agent/cli/fleet_connection.h"

namespace plimsoll::cli {

using JournalReader =
    std::function<Status(const v1::JournalRequest&, const std::function<void(const v1::JournalEntry&)>&)>;
// Each refers to its connection. An empty `node` means every node.
JournalReader journal_of(const Connection& daemon);
JournalReader journal_of(const FleetConnection& aggregator, const std::string& node);

Result<v1::Explanation> explain(const FleetConnection& aggregator, const std::string& pod);
Result<v1::Explanation> explain(const Connection& daemon, const std::string& pod);

Result<v1::Replay> replay(const Connection& daemon, const std::filesystem::path& config);

// With no daemon to ask, it checks what would have kept one from starting.
v1::Checkup doctor(const Connection& daemon);

}  // namespace plimsoll::cli
