#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "agent/api/dial.h"
#include "agent/eviction/lines.h"
#include "agent/eviction/ranking.h"
#include "agent/model/result.h"
#include "agent/settings/table.h"

namespace plimsoll {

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
  bool handover = false;

  eviction::Thresholds eviction_hard;
  eviction::Thresholds eviction_soft;
  eviction::BySignal<Duration> eviction_soft_grace_period;
  std::optional<Duration> eviction_max_pod_grace_period;
  eviction::Thresholds eviction_minimum_reclaim;
  Duration eviction_pressure_transition_period{};
  // A taint's effect, or empty for none.
  std::string pressure_taint;
  Bytes memory_floor;
  eviction::Threshold pid_floor;
  std::filesystem::path nodefs;
  eviction::Ranking ranking = eviction::Ranking::kQos;
  std::vector<std::string> protect;
  int max_evictions = 0;
  Duration max_evictions_period{};
  bool ebpf = false;

  Duration resize_timeout{};
  Duration cpu_relief_hold{};

  // An empty address means none.
  api::AggregatorAccess aggregator;
  Duration report_interval{};

  Address metrics_address;
  bool log_json = false;
  std::string log_level;
};

struct Invocation {
  Settings settings;
  bool check_only = false;
  std::filesystem::path watched_file;
  // If not empty, print this and exit.
  std::string output;
};

// Defaults, then the --config file, then flags. An error names the key, the value and what was expected.
Result<Invocation> parse_invocation(int argc, const char* const* argv);

Result<SettingsFile> read_settings_file(const std::filesystem::path& path);
void apply_settings(const SettingsFile& file, Settings& settings);

eviction::LineSettings line_settings_of(const Settings& settings, Signal signal,
                                        const eviction::Threshold& kubelet_line);

// The table of docs/configuration.md.
std::string settings_reference();

}  // namespace plimsoll
