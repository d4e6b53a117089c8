#include "agent/settings/table.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include <CLI/CLI.hpp>

#include "agent/kube/yaml.h"
#include "agent/model/quantity.h"
#include "agent/model/text.h"

namespace plimsoll {

std::string Address::text() const {
  return host.contains(':') ? fmt::format("[{}]:{}", host, port) : fmt::format("{}:{}", host, port);
}

namespace settings {
namespace {

// A value in the file, as it would be written after its flag.
std::string flag_text(const Declaration& setting, const kube::Yaml& value) {
  if (setting.type != "LIST" || value.kind == kube::Yaml::Kind::kText) {
    // A block scalar ends with a line break.
    return std::string(absl::StripAsciiWhitespace(value.text()));
  }
  const char separator = setting.name == "eviction-hard" || setting.name == "eviction-soft" ? '<' : '=';
  std::vector<std::string> items;
  items.reserve(value.children.size());
  for (const kube::Yaml& item : value.children)
    items.push_back(item.key.empty() ? item.text() : item.key + separator + item.text());
  return fmt::format("{}", fmt::join(items, ","));
}

void read_keys(const Declarations& declared, const kube::Yaml& document, SettingsFile& file) {
  std::vector<Text> names;
  for (const Declaration& setting : declared) names.push_back(setting.name);
  for (const kube::Yaml& entry : document.entries()) {
    const auto setting = std::ranges::find(declared, entry.key, &Declaration::name);
    if (setting == declared.end())
      entry.refuse(fmt::format("unknown key {}{}", in_quotes(entry.key), suggestion(entry.key, names)));
    file[entry.key] = flag_text(*setting, entry);
    if (const Status status = setting->check(file[entry.key]); !status.ok())
      entry.refuse(message_of(within(entry.key, status)));
  }
}

void add_option(CLI::App& app, const Declaration& setting, std::vector<std::string>& values) {
  CLI::Option* option = app.add_option(fmt::format("--{}", setting.name), values, std::string(setting.help));
  option->option_text(setting.type == "SWITCH" ? "[true|false]" : std::string(setting.type))
      ->allow_extra_args(false);
  if (setting.type == "SWITCH") option->expected(0, 1)->take_last();
  if (!setting.fallback.empty())
    option->description(fmt::format("{} Default: {}.", setting.help, setting.fallback));
}

std::string flag_text(const Declaration& setting, const std::vector<std::string>& values) {
  if (setting.type == "LIST") return fmt::format("{}", fmt::join(values, ","));
  const std::string last = values.empty() ? "" : values.back();
  return setting.type == "SWITCH" && last.empty() ? "true" : last;
}

}  // namespace

Result<std::string> any_text(Text text) { return std::string(text); }

Result<std::string> some_text(Text text) {
  if (text.empty()) return invalid("expected a path, not an empty value");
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

Result<std::vector<std::string>> words(Text text) {
  std::vector<std::string> all = absl::StrSplit(std::string(text), ',', absl::SkipWhitespace());
  for (std::string& word : all) absl::StripAsciiWhitespace(&word);
  return all;
}

Result<Address> address(Text text) {
  const std::size_t colon = text.rfind(':');
  const auto port = count_up_to(text.substr(colon + 1), 65535);
  if (!text.empty() && (colon == Text::npos || !port.ok())) {
    return invalid("expected HOST:PORT, such as 127.0.0.1:9742, not {}", in_quotes(text));
  }
  Address parsed{std::string(colon == 0 ? "0.0.0.0" : text.substr(0, colon)), port.value_or(0)};
  std::erase_if(parsed.host, [](char c) { return c == '[' || c == ']'; });
  return parsed;
}

Result<bool> log_format(Text text) {
  RETURN_IF_ERROR(one_of(text, {"text", "json"}).status());
  return text == "json";
}

Result<std::string> log_level(Text text) { return one_of(text, {"debug", "info", "warning", "error"}); }

Result<SettingsFile> read_file(const Declarations& declared, const std::filesystem::path& path) {
  SettingsFile file;
  RETURN_IF_ERROR(kube::read_yaml_map(path, [&](const kube::Yaml& document) {
    read_keys(declared, document, file);
    return absl::OkStatus();
  }));
  return file;
}

Result<CommandLine> parse_command_line(const Program& program, const Declarations& declared, int argc,
                                       const char* const* argv) {
  CommandLine line;
  CLI::App app(program.description, program.name);
  app.footer(
      fmt::format("Each option below --check-config is also a key of the --config file.\n\nExamples:\n{}",
                  program.examples));
  app.set_version_flag("--version", PLIMSOLL_VERSION);
  std::map<Text, std::vector<std::string>> values;
  for (const Declaration& errand : program.errands) add_option(app, errand, values[errand.name]);
  std::string config_file;
  auto* config = app.add_option("--config", config_file, "A YAML file of settings. Flags outrank it.")
                     ->type_name("FILE");
  app.add_flag_callback(
         "--watch-config", [&] { line.watched_file = config_file; },
         "Reload when that file changes, as well as on SIGHUP.")
      ->needs(config);
  app.add_flag("--check-config", line.check_only,
               "Validate the settings and the files that they name, and exit.");
  for (const Declaration& setting : declared) add_option(app, setting, values[setting.name]);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    line.output = request.get_name() == "CallForVersion" ? PLIMSOLL_VERSION "\n" : app.help();
    return line;
  } catch (const CLI::ParseError& error) {
    return invalid("{}; see --help", printable(error.what()));
  }

  if (!config_file.empty()) {
    ASSIGN_OR_RETURN(line.given, read_file(declared, config_file));
  }
  for (const Declarations* group : {&program.errands, &declared}) {
    for (const Declaration& setting : *group) {
      const std::string flag = fmt::format("--{}", setting.name);
      if (app.count(flag) == 0) continue;
      const std::string text = flag_text(setting, values[setting.name]);
      if (const Status status = setting.check(text); !status.ok()) return within(flag, status);
      line.given[std::string(setting.name)] = text;
    }
  }
  return line;
}

std::string reference(const Declarations& declared) {
  std::string table = "| Key | Value | Default | Meaning |\n|---|---|---|---|\n";
  for (const Declaration& setting : declared) {
    const std::string fallback = setting.fallback.empty() ? "" : fmt::format("`{}`", setting.fallback);
    table += fmt::format("| `{}` | {} | {} | {} |\n", setting.name, setting.type, fallback, setting.help);
  }
  return table;
}

}  // namespace settings
}  // namespace plimsoll
