#include "agent/settings/settings.h"

#include <absl/strings/numbers.h>

#include <algorithm>

#include "agent/api/socket.h"
#include "agent/model/quantity.h"
#include "agent/model/text.h"

namespace plimsoll {
namespace {

using namespace settings;

Result<std::string> socket_path(Text text) {
  if (text.empty() || text.size() > 107)
    return invalid("expected a path of 1 to 107 bytes, not {}", in_quotes(text));
  return std::string(text);
}

Result<std::optional<Duration>> seconds_or_none(Text text) {
  int seconds = 0;
  if (!absl::SimpleAtoi(std::string(text), &seconds))
    return invalid("expected a whole number of seconds, not {}", in_quotes(text));
  return seconds < 0 ? std::nullopt : std::optional<Duration>(std::chrono::seconds(seconds));
}

Result<std::string> taint_effect(Text text) {
  ASSIGN_OR_RETURN(const std::string effect, one_of(text, {"PreferNoSchedule", "NoSchedule", "none"}));
  return effect == "none" ? "" : effect;
}

Result<std::string> endpoint(Text text) {
  if (text.starts_with('/')) return fmt::format("unix://{}", text);
  if (text.empty() || text.starts_with("unix:///")) return std::string(text);
  return invalid("expected a Unix socket such as unix:///run/containerd/containerd.sock, not {}",
                 in_quotes(text));
}

Result<std::vector<std::string>> patterns(Text text) {
  ASSIGN_OR_RETURN(std::vector<std::string> all, words(text));
  for (const std::string& pattern : all) {
    if (std::ranges::count(pattern, '/') != 1 || pattern.starts_with('/') || pattern.ends_with('/')) {
      return invalid("expected NAMESPACE/NAME, such as monitoring/*, not {}", in_quotes(pattern));
    }
  }
  return all;
}

Status set_aggregator(Text text, Settings& settings) {
  settings.aggregator.address = text;
  return address(text).status();
}

auto into_access(std::filesystem::path api::AggregatorAccess::* file) {
  return [file](Text text, Settings& settings) {
    settings.aggregator.*file = text;
    return absl::OkStatus();
  };
}

Result<Duration> report_interval(Text text) {
  ASSIGN_OR_RETURN(const Duration interval, parse_duration(text));
  if (interval >= 1s && interval <= 5min) return interval;
  return invalid("expected 1s to 5m, not {}", in_quotes(text));
}

Status set_ranking(Text text, Settings& settings) {
  settings.ranking = text == "kubelet" ? eviction::Ranking::kKubelet : eviction::Ranking::kQos;
  return one_of(text, {"qos", "kubelet"}).status();
}

const Table<Settings>& table() {
  static const Table<Settings> all = {
      {"kubeconfig", "FILE", "",
       "Credentials for the API server. Unset: the pod's service account, then /etc/plimsoll/kubeconfig, "
       "then none.",
       into(&Settings::kubeconfig, any_text)},
      {"node-name", "NAME", "",
       "This node's name. Unset: $NODE_NAME, then kubelet's override, then the host name.",
       into(&Settings::node_name, any_text)},
      {"kubelet-config", "FILE", "", "Kubelet's configuration file. Unset: the running kubelet's.",
       into(&Settings::kubelet_config, any_text)},
      {"kubelet-config-dir", "DIR", "", "Kubelet's drop-in directory. Unset: the running kubelet's.",
       into(&Settings::kubelet_config_dir, any_text)},
      {"runtime-endpoint", "URL", "",
       "The CRI socket. Unset: kubelet's, then containerd's, CRI-O's or k3s's.",
       into(&Settings::runtime_endpoint, endpoint)},
      {"socket", "FILE", api::kDefaultSocket, "Where the CLI reaches the daemon. Only root can use it.",
       into(&Settings::socket, socket_path)},
      {"state-dir", "DIR", "/var/lib/plimsoll", "Holds the pod table and unfinished work across restarts.",
       into(&Settings::state_dir, some_text)},
      {"dry-run", "SWITCH", "false", "Decide and record, but change nothing.",
       into(&Settings::dry_run, boolean)},
      {"handover", "SWITCH", "false",
       "Take the node over from a running daemon that has this too, and give it up to a later one.",
       into(&Settings::handover, boolean)},
      {"eviction-hard", "LIST", "",
       "Hard lines in kubelet's syntax, such as memory.available<300Mi, used as given. Unset: follow "
       "kubelet's line.",
       into(&Settings::eviction_hard, [](Text text) { return eviction::parse_thresholds(text); })},
      {"eviction-soft", "LIST", "", "Soft lines, in the same syntax. Each needs a grace period.",
       into(&Settings::eviction_soft, [](Text text) { return eviction::parse_thresholds(text); })},
      {"eviction-soft-grace-period", "LIST", "",
       "How long a soft line must stay crossed, such as memory.available=1m30s.",
       into(&Settings::eviction_soft_grace_period, eviction::parse_grace_periods)},
      {"eviction-max-pod-grace-period", "SECONDS", "-1",
       "The most time that a pod gets to stop at a soft line. Negative: its own grace period.",
       into(&Settings::eviction_max_pod_grace_period, seconds_or_none)},
      {"eviction-minimum-reclaim", "LIST", "",
       "How far above a crossed line to get, such as memory.available=100Mi.",
       into(&Settings::eviction_minimum_reclaim, eviction::parse_minimum_reclaims)},
      {"eviction-pressure-transition-period", "DURATION", "5m",
       "How long the node keeps our condition and taint after a shortage.",
       into(&Settings::eviction_pressure_transition_period, positive_duration)},
      {"pressure-taint", "EFFECT", "PreferNoSchedule",
       "The taint's effect: PreferNoSchedule, NoSchedule or none.",
       into(&Settings::pressure_taint, taint_effect)},
      {"memory-floor", "QUANTITY", "64Mi", "Evict below this, whatever kubelet's line is. 0 switches it off.",
       into(&Settings::memory_floor, parse_bytes)},
      {"pid-floor", "QUANTITY", "5%",
       "The same for PIDs: a count, or a share of the limit. 0% switches it off.",
       into(&Settings::pid_floor, eviction::parse_threshold)},
      {"nodefs", "DIR", "", "A directory on nodefs. Unset: kubelet's root directory.",
       into(&Settings::nodefs, any_text)},
      {"ranking", "ORDER", "qos", "Who goes first: qos, or kubelet for kubelet's exact order.", set_ranking},
      {"protect", "LIST", "", "Pods that are never evicted, as NAMESPACE/NAME with * and ? as wildcards.",
       into(&Settings::protect, patterns)},
      {"max-evictions", "COUNT", "10", "After this many evictions in one period, leave the node to kubelet.",
       into(&Settings::max_evictions, [](Text text) { return count_up_to(text, 10'000); })},
      {"max-evictions-period", "DURATION", "1m", "The period for max-evictions.",
       into(&Settings::max_evictions_period, positive_duration)},
      {"ebpf", "SWITCH", "true", "Load the eBPF probes. Without them a timer wakes the guard.",
       into(&Settings::ebpf, boolean)},
      {"resize-timeout", "DURATION", "30s", "How long a resize waits for kubelet to confirm it.",
       into(&Settings::resize_timeout, positive_duration)},
      {"cpu-relief-hold", "DURATION", "30s", "How long a raised CPU limit stays once it is not needed.",
       into(&Settings::cpu_relief_hold, positive_duration)},
      {"aggregator", "HOST:PORT", "", "Where to report, and take orders from. Unset: nowhere.",
       set_aggregator},
      {"aggregator-ca", "FILE", "", "The authority of the aggregator's certificate. Unset: the system's.",
       into_access(&api::AggregatorAccess::authority)},
      {"aggregator-token-file", "FILE", "",
       "A service-account token for the audience plimsoll, to prove the node.",
       into_access(&api::AggregatorAccess::token_file)},
      {"aggregator-certificate", "FILE", "", "A certificate with its key, to prove the node with no token.",
       into_access(&api::AggregatorAccess::certificate)},
      {"report-interval", "DURATION", "1m", "Time between summaries for the aggregator.",
       into(&Settings::report_interval, report_interval)},
      {"metrics-address", "HOST:PORT", "127.0.0.1:9742",
       "Serves /metrics, /healthz and /readyz. Empty switches them off.",
       into(&Settings::metrics_address, address)},
      {"log-format", "FORMAT", "text", "text or json, on standard error.",
       into(&Settings::log_json, log_format)},
      {"log-level", "LEVEL", "info", "debug, info, warning or error.", into(&Settings::log_level, log_level)},
  };
  return all;
}

Status check_aggregator(const api::AggregatorAccess& access) {
  if (access.address.empty() || !access.token_file.empty() || !access.certificate.empty())
    return absl::OkStatus();
  return invalid(
      "aggregator: expected aggregator-token-file or aggregator-certificate too, to prove the node");
}

Status check_soft_lines(const Settings& settings) {
  for (const auto& [signal, line] : settings.eviction_soft) {
    const auto grace = settings.eviction_soft_grace_period.find(signal);
    if (grace != settings.eviction_soft_grace_period.end() && grace->second > 0s) continue;
    return invalid(
        "eviction-soft-grace-period: expected a duration above zero for {}; a line with none belongs in "
        "eviction-hard",
        signal);
  }
  return absl::OkStatus();
}

}  // namespace

Result<SettingsFile> read_settings_file(const std::filesystem::path& path) {
  return read_file(table().declared(), path);
}

void apply_settings(const SettingsFile& file, Settings& settings) { table().apply(file, settings); }

eviction::LineSettings line_settings_of(const Settings& settings, Signal signal,
                                        const eviction::Threshold& kubelet_line) {
  using eviction::Threshold;
  using eviction::value_for;
  eviction::LineSettings lines{
      .explicit_line = value_for(signal, settings.eviction_hard),
      .kubelet_line = kubelet_line,
      .soft_line = value_for(signal, settings.eviction_soft).value_or(Threshold{}),
      .soft_grace = value_for(signal, settings.eviction_soft_grace_period).value_or(0s),
      .minimum_reclaim = value_for(signal, settings.eviction_minimum_reclaim).value_or(Threshold{})};
  if (kind_of(signal) == ResourceKind::kMemory) {
    lines.floor = {.quantity = settings.memory_floor};
  } else if (kind_of(signal) == ResourceKind::kPids) {
    lines.floor = settings.pid_floor;
  } else if (!lines.explicit_line) {
    lines.floor = {kubelet_line.quantity / 4, kubelet_line.share / 4};
  }
  return lines;
}

Result<Invocation> parse_invocation(int argc, const char* const* argv) {
  const Program program{
      "plimsolld",
      "Plimsoll's node daemon: evicts the right pod before the node chokes, and resizes pods in place.",
      "  plimsolld --kubeconfig /etc/plimsoll/kubeconfig --dry-run\n"
      "  plimsolld --eviction-hard 'memory.available<300Mi' --protect 'monitoring/*'\n"
      "  plimsolld --config /etc/plimsoll/config.yaml --check-config"};
  ASSIGN_OR_RETURN(const CommandLine line, parse_command_line(program, table().declared(), argc, argv));
  Invocation invocation{
      .check_only = line.check_only, .watched_file = line.watched_file, .output = line.output};
  ASSIGN_OR_RETURN(invocation.settings, table().over_defaults(line.given));
  RETURN_IF_ERROR(check_soft_lines(invocation.settings));
  RETURN_IF_ERROR(check_aggregator(invocation.settings.aggregator));
  return invocation;
}

std::string settings_reference() { return reference(table().declared()); }

}  // namespace plimsoll
