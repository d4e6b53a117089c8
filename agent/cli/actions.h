#pragma once

// What each command for the daemon or the aggregator does, once its flags are parsed.

#include <string>

#include "agent/api/dial.h"
#include "agent/api/report.pb.h"
#include "agent/api/socket.h"
#include "agent/cli/exit_code.h"
#include "agent/cli/resize_options.h"

namespace plimsoll::cli {

struct Options {
  std::string socket = api::kDefaultSocket;
  std::string output = "table";
  bool once = false;
  std::string interval = "1s";
  ResizeOptions resize;
  bool follow = false;
  std::string pod;
  std::string config;
  std::string signal;
  api::AggregatorAccess aggregator;
  std::string node;
  bool nodes_only = false;

  bool for_fleet() const { return !aggregator.address.empty(); }
  bool json() const { return output == "json"; }
};

ExitCode status(const Options& options);
ExitCode top(const Options& options);
ExitCode rank(const Options& options);
ExitCode resize(const Options& options);
ExitCode resized(const Options& options);
ExitCode events(const Options& options);
ExitCode explain_pod(const Options& options);
ExitCode replay_journal(const Options& options);
ExitCode examine(const Options& options);
ExitCode set_paused(const Options& options, bool paused);
ExitCode report(const Options& options, const v1::ReportRequest& request);

}  // namespace plimsoll::cli
