#pragma once

// Answers that are put together on this side of the socket.

#include <filesystem>

#include "agent/cli/connection.h"

namespace plimsoll::cli {

Result<v1::Explanation> explain(const Connection& daemon, const std::string& pod);

Result<v1::Replay> replay(const Connection& daemon, const std::filesystem::path& config);

// With no daemon to ask, it checks what would have kept one from starting.
v1::Checkup doctor(const Connection& daemon);

}  // namespace plimsoll::cli
