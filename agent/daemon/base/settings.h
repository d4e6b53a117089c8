#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "agent/eviction/ranking.h"
#include "agent/eviction/threshold.h"
#include "agent/model/result.h"

namespace plimsoll::daemon {

// settings.cpp declares each of these once, with its default, for the flag, the file and the reference page.
struct Settings {
  std::filesystem::path kubeconfig;
  std::string node_name;
  std::filesystem::path kubelet_config;
  std::filesystem::path kubelet_config_dir;
  std::string runtime_endpoint;
  std::filesystem::path socket;
  std::filesystem::path state_dir;
  bool dry_run = false;

  eviction::Thresholds eviction_hard;
  Bytes memory_floor;
  eviction::Ranking ranking = eviction::Ranking::kQos;
  std::vector<std::string> protect;
  int max_evictions = 0;
  Duration max_evictions_period{};
  bool ebpf = false;

  Duration resize_timeout{};
  Duration cpu_relief_hold{};

  // An empty host switches the endpoint off.
  std::string metrics_host;
  int metrics_port = 0;
  bool log_json = false;
  std::string log_level;
};

struct Invocation {
  Settings settings;
  bool check_only = false;
  // If not empty, print this and exit.
  std::string output;
};

// Defaults, then the --config file, then flags. An error names the key, the value and what was expected.
Result<Invocation> parse_invocation(int argc, const char* const* argv);

// The table of docs/configuration.md.
std::string settings_reference();

}  // namespace plimsoll::daemon
