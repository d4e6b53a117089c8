#pragma once

// The commands' flags and help. The command that is chosen runs while the line is parsed, and sets
// `exit_code`.

#include "agent/cli/exit_code.h"

namespace CLI {
class App;
}

namespace plimsoll::cli {

struct Options;

// Those that ask the daemon or the aggregator.
void add_daemon_commands(CLI::App& app, Options& options, ExitCode& exit_code);

// Those that ask the API server.
void add_cluster_commands(CLI::App& app, Options& options, ExitCode& exit_code);

}  // namespace plimsoll::cli
