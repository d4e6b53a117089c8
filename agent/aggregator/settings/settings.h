#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "agent/model/units.h"
#include "agent/recommend/estimator.h"
#include "agent/settings/table.h"

namespace plimsoll::aggregator {

// settings.cpp declares each of these once, with its default, for the flag, the file and the reference page.
struct Settings {
  std::filesystem::path kubeconfig;
  // Where the aggregator and the daemons run.
  std::string namespace_name;
  std::filesystem::path state_dir;
  bool dry_run = false;

  Address listen;
  std::vector<std::string> tls_names;
  std::filesystem::path tls_certificate;
  std::filesystem::path tls_key;
  std::filesystem::path client_ca;
  std::string ca_config_map;
  std::string daemon_service_account;
  std::filesystem::path operator_token_file;

  Duration retention{};
  Duration chart_step{};
  recommend::Method estimator = recommend::Method::kDefault;
  double probation_days = 0;

  bool vpa_adopt_all = false;
  int vpa_min_replicas = 0;
  Duration vpa_settle{};
  int resizes_per_minute = 0;
  int recreations_per_minute = 0;
  Address webhook_address;
  std::string webhook_configuration;

  Address metrics_api_address;
  Address keda_address;
  Duration usage_window{};

  std::string prometheus_url;
  std::string prometheus_selector;
  std::filesystem::path prometheus_token_file;
  std::filesystem::path prometheus_ca;

  double cpu_price = 0;
  double memory_price = 0;
  std::string currency;
  bool dashboard_anonymous = false;
  Address dashboard_address;
  Address metrics_address;
  bool log_json = false;
  std::string log_level;
};

const settings::Table<Settings>& settings_table();

// The name of a host, a node or an object, or an IP address.
Result<std::string> host_name(std::string_view text);

}  // namespace plimsoll::aggregator
