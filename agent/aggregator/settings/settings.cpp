#include "agent/aggregator/settings/settings.h"

#include <absl/strings/ascii.h>

#include "agent/model/quantity.h"
#include "agent/model/text.h"

namespace plimsoll::aggregator {
namespace {

using namespace settings;

Result<std::string> name_or_none(Text text) {
  if (text.empty()) return "";
  return host_name(text);
}

Result<std::vector<std::string>> host_names(Text text) {
  ASSIGN_OR_RETURN(std::vector<std::string> names, words(text));
  for (const std::string& name : names) RETURN_IF_ERROR(host_name(name).status());
  return names;
}

Result<Address> some_address(Text text) {
  if (text.empty()) return invalid("expected HOST:PORT, not an empty value");
  return address(text);
}

Result<Duration> days(Text text) {
  ASSIGN_OR_RETURN(const int count, count_up_to(text, 365));
  return count * 24h;
}

Result<int> some_count(Text text) { return count_up_to(text, 1'000'000); }

Result<Duration> whole_seconds(Text text) {
  ASSIGN_OR_RETURN(const Duration duration, positive_duration(text));
  if (duration % 1s == 0s) return duration;
  return invalid("expected whole seconds, not {}", in_quotes(text));
}

Result<Duration> usage_window(Text text) {
  ASSIGN_OR_RETURN(const Duration window, whole_seconds(text));
  if (window >= 2s && window <= 1min) return window;
  return invalid("expected 2s to 1m, not {}", in_quotes(text));
}

Result<std::string> url_or_none(Text text) {
  // The value is not repeated, because it may hold a password.
  if (text.find_first_of("@?# ") != Text::npos)
    return invalid("expected a URL with no password, query or space");
  if (!text.empty() && !text.starts_with("http://") && !text.starts_with("https://"))
    return invalid("expected http://HOST:PORT or https://HOST:PORT, not {}", in_quotes(text));
  return std::string(text.substr(0, text.find_last_not_of('/') + 1));
}

Result<double> price(Text text) {
  ASSIGN_OR_RETURN(const double amount, parse_decimal(text));
  if (amount <= 1e6) return amount;
  return invalid("expected at most 1000000, not {}", in_quotes(text));
}

}  // namespace

Result<std::string> host_name(Text text) {
  const auto is_allowed = [](char c) { return absl::ascii_isalnum(c) || Text("-._:*").contains(c); };
  if (!text.empty() && text.size() <= 253 && std::ranges::all_of(text, is_allowed)) return std::string(text);
  return invalid("expected a name of letters, digits, dots and dashes, not {}", in_quotes(text));
}

const Table<Settings>& settings_table() {
  static const Table<Settings> table = {
      {"kubeconfig", "FILE", "",
       "Credentials for the API server. Unset: the pod's service account, then none.",
       into(&Settings::kubeconfig, any_text)},
      {"namespace", "NAME", "plimsoll", "Where the aggregator and the daemons run.",
       into(&Settings::namespace_name, host_name)},
      {"state-dir", "DIR", "/var/lib/plimsoll-aggregator", "Holds the history, and self-made certificates.",
       into(&Settings::state_dir, some_text)},
      {"dry-run", "SWITCH", "false", "Record and advise, but change no workload, and pause every daemon.",
       into(&Settings::dry_run, boolean)},
      {"listen", "HOST:PORT", ":9743", "Where daemons and the CLI connect, with TLS.",
       into(&Settings::listen, some_address)},
      {"tls-names", "LIST", "", "More DNS names and IP addresses for the self-made certificate.",
       into(&Settings::tls_names, host_names)},
      {"tls-certificate", "FILE", "", "The server's certificate, reread each minute. Unset: a self-made one.",
       into(&Settings::tls_certificate, any_text)},
      {"tls-key", "FILE", "", "The key of tls-certificate.", into(&Settings::tls_key, any_text)},
      {"client-ca", "FILE", "", "The authority of daemons' certificates. Unset: the self-made one.",
       into(&Settings::client_ca, any_text)},
      {"ca-config-map", "NAME", "plimsoll-ca",
       "The ConfigMap in which the self-made authority is published. Empty for none.",
       into(&Settings::ca_config_map, name_or_none)},
      {"daemon-service-account", "NAME", "plimsolld", "The only account whose tokens prove a node.",
       into(&Settings::daemon_service_account, host_name)},
      {"operator-token-file", "FILE", "",
       "A token that opens the dashboard and the CLI. Unset: a random one, kept in state-dir.",
       into(&Settings::operator_token_file, any_text)},
      {"retention-days", "COUNT", "14", "How long charts, decisions and idle workloads are kept.",
       into(&Settings::retention, days)},
      {"chart-step", "DURATION", "15m", "The time that one point of a chart covers.",
       into(&Settings::chart_step, whole_seconds)},
      {"estimator", "NAME", "default", "default, vpa or p95. A change rebuilds the advice from the charts.",
       into(&Settings::estimator, recommend::parse_method)},
      {"probation-days", "NUMBER", "8",
       "With less history than this, nothing is advised below the owner's figures.",
       into(&Settings::probation_days, parse_decimal)},
      {"vpa-adopt-all", "SWITCH", "false",
       "Act on every VPA but those annotated plimsoll.io/apply: \"false\".",
       into(&Settings::vpa_adopt_all, boolean)},
      {"vpa-min-replicas", "COUNT", "2", "The minReplicas of a VPA that sets none.",
       into(&Settings::vpa_min_replicas, some_count)},
      {"vpa-settle", "DURATION", "30s",
       "How long a changed pod must do well before more of its workload follow.",
       into(&Settings::vpa_settle, positive_duration)},
      {"resizes-per-minute", "COUNT", "600", "The most in-place resizes for VPAs, in the whole cluster.",
       into(&Settings::resizes_per_minute, some_count)},
      {"recreations-per-minute", "COUNT", "30", "The most evictions for VPAs, in the whole cluster.",
       into(&Settings::recreations_per_minute, some_count)},
      {"webhook-address", "HOST:PORT", ":9443",
       "Where the API server sends new pods, with TLS. Empty switches it off.",
       into(&Settings::webhook_address, address)},
      {"webhook-configuration", "NAME", "plimsoll",
       "The MutatingWebhookConfiguration whose caBundle is kept.",
       into(&Settings::webhook_configuration, host_name)},
      {"metrics-api-address", "HOST:PORT", "",
       "Serves metrics.k8s.io to the API server, unless another server does. Empty switches it off.",
       into(&Settings::metrics_api_address, address)},
      {"keda-address", "HOST:PORT", "",
       "Serves KEDA's external scaler, with mutual TLS. Empty switches it off.",
       into(&Settings::keda_address, address)},
      {"usage-window", "DURATION", "2s",
       "With either of those, CPU use is the mean over this time, and daemons report twice in it.",
       into(&Settings::usage_window, usage_window)},
      {"prometheus-url", "URL", "", "A Prometheus that scrapes cAdvisor, from which to take earlier history.",
       into(&Settings::prometheus_url, url_or_none)},
      {"prometheus-selector", "TEXT", "", "More label matchers for its series, such as cluster=\"east\".",
       into(&Settings::prometheus_selector, any_text)},
      {"prometheus-token-file", "FILE", "", "A bearer token for it.",
       into(&Settings::prometheus_token_file, any_text)},
      {"prometheus-ca", "FILE", "", "The authority of its certificate. Unset: the system's.",
       into(&Settings::prometheus_ca, any_text)},
      {"cpu-price", "NUMBER", "0.03", "What a core costs for an hour.", into(&Settings::cpu_price, price)},
      {"memory-price", "NUMBER", "0.004", "What a GiB costs for an hour.",
       into(&Settings::memory_price, price)},
      {"currency", "TEXT", "$", "The symbol or code of those prices.", into(&Settings::currency, some_text)},
      {"dashboard-anonymous", "SWITCH", "false", "Open the dashboard to whoever can reach it.",
       into(&Settings::dashboard_anonymous, boolean)},
      {"dashboard-address", "HOST:PORT", "127.0.0.1:9745",
       "Serves the dashboard, without TLS. Empty switches it off.",
       into(&Settings::dashboard_address, address)},
      {"metrics-address", "HOST:PORT", "127.0.0.1:9744",
       "Serves /metrics, /healthz and /readyz. Empty switches them off.",
       into(&Settings::metrics_address, address)},
      {"log-format", "FORMAT", "text", "text or json, on standard error.",
       into(&Settings::log_json, log_format)},
      {"log-level", "LEVEL", "info", "debug, info, warning or error.", into(&Settings::log_level, log_level)},
  };
  return table;
}

}  // namespace plimsoll::aggregator
