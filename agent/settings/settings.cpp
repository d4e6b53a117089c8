#include "agent/settings/settings.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include <CLI/CLI.hpp>

#include "agent/api/socket.h"
#include "agent/kube/yaml.h"
#include "agent/model/quantity.h"
#include "agent/model/text.h"

namespace plimsoll {
namespace {

using Text = std::string_view;

Result<std::string> any_text(Text text) { return std::string(text); }

Result<std::string> some_text(Text text) {
  if (text.empty()) return invalid("expected a path, not an empty value");
  return std::string(text);
}

Result<std::string> socket_path(Text text) {
  if (text.empty() || text.size() > 107)
    return invalid("expected a path of 1 to 107 bytes, not {}", in_quotes(text));
  return std::string(text);
}

Result<bool> boolean(Text text) {
  const std::string word = absl::AsciiStrToLower(std::string(text));
  if (word == "on" || word == "off") return word == "on";
  if (bool value = false; absl::SimpleAtob(word, &value)) return value;
  return invalid("expected true or false, not {}", in_quotes(text));
}

Result<int> count_up_to(Text text, int most) {
  if (int value = 0; absl::SimpleAtoi(std::string(text), &value) && value >= 1 && value <= most) return value;
  return invalid("expected a whole number from 1 to {}, not {}", most, in_quotes(text));
}

Result<Duration> positive_duration(Text text) {
  ASSIGN_OR_RETURN(const Duration duration, parse_duration(text));
  if (duration == 0s) return invalid("expected a duration above zero, not {}", in_quotes(text));
  return duration;
}

Result<std::string> one_of(Text text, std::initializer_list<Text> choices) {
  if (std::ranges::count(choices, text) == 1) return std::string(text);
  return invalid("expected one of {}, not {}", fmt::join(choices, ", "), in_quotes(text));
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
  std::vector<std::string> all = absl::StrSplit(std::string(text), ',', absl::SkipWhitespace());
  for (std::string& pattern : all) {
    absl::StripAsciiWhitespace(&pattern);
    if (std::ranges::count(pattern, '/') != 1 || pattern.starts_with('/') || pattern.ends_with('/')) {
      return invalid("expected NAMESPACE/NAME, such as monitoring/*, not {}", in_quotes(pattern));
    }
  }
  return all;
}

Status set_metrics_address(Text text, Settings& settings) {
  const std::size_t colon = text.rfind(':');
  const auto port = count_up_to(text.substr(colon + 1), 65535);
  if (!text.empty() && (colon == Text::npos || !port.ok())) {
    return invalid("expected HOST:PORT, such as 127.0.0.1:9742, not {}", in_quotes(text));
  }
  settings.metrics_host = colon == 0 ? "0.0.0.0" : text.substr(0, colon);
  std::erase_if(settings.metrics_host, [](char c) { return c == '[' || c == ']'; });
  settings.metrics_port = port.value_or(0);
  return absl::OkStatus();
}

Status set_ranking(Text text, Settings& settings) {
  settings.ranking = text == "kubelet" ? eviction::Ranking::kKubelet : eviction::Ranking::kQos;
  return one_of(text, {"qos", "kubelet"}).status();
}

Status set_log_format(Text text, Settings& settings) {
  settings.log_json = text == "json";
  return one_of(text, {"text", "json"}).status();
}

struct Setting {
  Text name;
  // SWITCH needs no value as a flag. LIST may be repeated, or be a YAML list or map.
  Text type;
  Text fallback;
  Text help;
  std::function<Status(Text, Settings&)> set;
};

template <class Field, class Parser>
auto into(Field Settings::*field, Parser parse) {
  return [field, parse](Text text, Settings& settings) -> Status {
    ASSIGN_OR_RETURN(settings.*field, parse(text));
    return absl::OkStatus();
  };
}

const std::vector<Setting>& declared() {
  static const std::vector<Setting> all = {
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
      {"metrics-address", "HOST:PORT", "127.0.0.1:9742",
       "Serves /metrics, /healthz and /readyz. Empty switches them off.", set_metrics_address},
      {"log-format", "FORMAT", "text", "text or json, on standard error.", set_log_format},
      {"log-level", "LEVEL", "info", "debug, info, warning or error.",
       into(&Settings::log_level,
            [](Text text) {
              return one_of(text, {"debug", "info", "warning", "error"});
            })},
  };
  return all;
}

// A value in the file, as it would be written after its flag.
std::string flag_text(const Setting& setting, const YAML::Node& value) {
  if (setting.type != "LIST" || value.IsScalar() || value.IsNull()) return kube::text_at(value, {});
  std::vector<std::string> items;
  if (value.IsMap()) {
    const char separator = setting.name == "eviction-hard" || setting.name == "eviction-soft" ? '<' : '=';
    for (const auto& [signal, text] : kube::text_map(value))
      items.push_back(fmt::format("{}{}{}", signal, separator, text));
  } else {
    for (const YAML::Node& item : value) items.push_back(kube::text_at(item, {}));
  }
  return fmt::format("{}", fmt::join(items, ","));
}

Status read_keys(const YAML::Node& document, SettingsFile& file) {
  std::vector<Text> names;
  for (const Setting& setting : declared()) names.push_back(setting.name);
  for (const auto& entry : document) {
    const std::string key = kube::text_at(entry.first, {});
    const int line = entry.first.Mark().line + 1;
    const auto setting = std::ranges::find(declared(), key, &Setting::name);
    if (setting == declared().end())
      return invalid("line {}: unknown key {}{}", line, in_quotes(key), suggestion(key, names));
    if (!file.emplace(key, flag_text(*setting, entry.second)).second)
      return invalid("line {}: {} is given twice", line, key);
    Settings trial;
    if (const Status status = setting->set(file[key], trial); !status.ok())
      return within(fmt::format("line {}: {}", line, key), status);
  }
  return absl::OkStatus();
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
  SettingsFile file;
  RETURN_IF_ERROR(
      kube::read_yaml_map(path, [&file](const YAML::Node& document) { return read_keys(document, file); }));
  return file;
}

void apply_settings(const SettingsFile& file, Settings& settings) {
  for (const auto& [key, text] : file)
    std::ranges::find(declared(), key, &Setting::name)->set(text, settings).IgnoreError();
}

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
  Invocation invocation;
  CLI::App app(
      "Plimsoll's node daemon: evicts the right pod before the node chokes, and resizes pods in place.",
      "plimsolld");
  app.footer(
      "Each option below --check-config is also a key of the --config file.\n\n"
      "Examples:\n"
      "  plimsolld --kubeconfig /etc/plimsoll/kubeconfig --dry-run\n"
      "  plimsolld --eviction-hard 'memory.available<300Mi' --protect 'monitoring/*'\n"
      "  plimsolld --config /etc/plimsoll/config.yaml --check-config");
  app.set_version_flag("--version", PLIMSOLL_VERSION);
  std::string config_file;
  app.add_option("--config", config_file, "A YAML file of settings. Flags outrank it.")->type_name("FILE");
  app.add_flag("--check-config", invocation.check_only,
               "Validate the settings and the files that they name, and exit.");
  std::map<Text, std::vector<std::string>> given;
  for (const Setting& setting : declared()) {
    CLI::Option* option =
        app.add_option(fmt::format("--{}", setting.name), given[setting.name], std::string(setting.help));
    option->option_text(setting.type == "SWITCH" ? "[true|false]" : std::string(setting.type))
        ->allow_extra_args(false);
    if (setting.type == "SWITCH") option->expected(0, 1)->take_last();
    if (!setting.fallback.empty())
      option->description(fmt::format("{} Default: {}.", setting.help, setting.fallback));
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    invocation.output = request.get_name() == "CallForVersion" ? PLIMSOLL_VERSION "\n" : app.help();
    return invocation;
  } catch (const CLI::ParseError& error) {
    return invalid("{}; see --help", printable(error.what()));
  }

  for (const Setting& setting : declared())
    RETURN_IF_ERROR(setting.set(setting.fallback, invocation.settings));
  if (!config_file.empty()) {
    ASSIGN_OR_RETURN(const SettingsFile file, read_settings_file(config_file));
    apply_settings(file, invocation.settings);
  }
  for (const Setting& setting : declared()) {
    const std::string flag = fmt::format("--{}", setting.name);
    if (app.count(flag) == 0) continue;
    const std::vector<std::string>& values = given[setting.name];
    std::string text = setting.type == "LIST" ? fmt::format("{}", fmt::join(values, ","))
                       : values.empty()       ? ""
                                              : values.back();
    if (setting.type == "SWITCH" && text.empty()) text = "true";
    if (const Status status = setting.set(text, invocation.settings); !status.ok())
      return within(flag, status);
  }
  RETURN_IF_ERROR(check_soft_lines(invocation.settings));
  return invocation;
}

std::string settings_reference() {
  std::string table = "| Key | Value | Default | Meaning |\n|---|---|---|---|\n";
  for (const Setting& setting : declared()) {
    const std::string fallback = setting.fallback.empty() ? "" : fmt::format("`{}`", setting.fallback);
    table += fmt::format("| `{}` | {} | {} | {} |\n", setting.name, setting.type, fallback, setting.help);
  }
  return table;
}

}  // namespace plimsoll
