#pragma once

// A program declares each setting once, in a table that serves the flag, the file and the reference page.

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "agent/model/result.h"
#include "agent/model/units.h"

namespace plimsoll {

// An empty host switches a listener off.
struct Address {
  std::string host;
  int port = 0;

  std::string text() const;
};

// Valid keys and values, each as it would be written after its flag.
using SettingsFile = std::map<std::string, std::string>;

namespace settings {

using Text = std::string_view;

Result<std::string> any_text(Text text);
Result<std::string> some_text(Text text);
Result<bool> boolean(Text text);
Result<int> count_up_to(Text text, int most);
Result<Duration> positive_duration(Text text);
Result<std::string> one_of(Text text, std::initializer_list<Text> choices);
Result<std::vector<std::string>> words(Text text);
Result<Address> address(Text text);
// True for JSON.
Result<bool> log_format(Text text);
Result<std::string> log_level(Text text);

struct Declaration {
  Text name;
  // SWITCH needs no value as a flag. LIST may be repeated, or be a YAML list or map.
  Text type;
  Text fallback;
  Text help;
  // Fails if the text is no valid value.
  std::function<Status(Text)> check;
};
using Declarations = std::vector<Declaration>;

struct Program {
  const char* name;
  const char* description;
  const char* examples;
  // Flags that ask for one act in place of a run, and so are no keys of the file.
  Declarations errands;
};

struct CommandLine {
  // From the --config file, and then from flags.
  SettingsFile given;
  bool check_only = false;
  // The --config file, if changes to it are to be taken up.
  std::filesystem::path watched_file;
  // If not empty, print this and exit.
  std::string output;
};

// An error names the key, the value and what was expected.
Result<CommandLine> parse_command_line(const Program& program, const Declarations& declared, int argc,
                                       const char* const* argv);
Result<SettingsFile> read_file(const Declarations& declared, const std::filesystem::path& path);
// In Markdown.
std::string reference(const Declarations& declared);

template <class Values>
struct Setting {
  Text name;
  Text type;
  Text fallback;
  Text help;
  std::function<Status(Text, Values&)> set;
};

template <class Values, class Field, class Parser>
auto into(Field Values::* field, Parser parse) {
  return [field, parse](Text text, Values& values) -> Status {
    ASSIGN_OR_RETURN(values.*field, parse(text));
    return absl::OkStatus();
  };
}

template <class Values>
class Table {
 public:
  Table(std::initializer_list<Setting<Values>> all) : all_(all) {}

  Declarations declared() const {
    Declarations declared;
    for (const Setting<Values>& one : all_) {
      declared.push_back({one.name, one.type, one.fallback, one.help, [&one](Text text) {
                            Values trial;
                            return one.set(text, trial);
                          }});
    }
    return declared;
  }

  void apply(const SettingsFile& given, Values& values) const {
    for (const Setting<Values>& one : all_) {
      if (const auto found = given.find(std::string(one.name)); found != given.end())
        one.set(found->second, values).IgnoreError();
    }
  }

  Result<Values> over_defaults(const SettingsFile& given) const {
    Values values;
    for (const Setting<Values>& one : all_) RETURN_IF_ERROR(one.set(one.fallback, values));
    apply(given, values);
    return values;
  }

 private:
  std::vector<Setting<Values>> all_;
};

}  // namespace settings
}  // namespace plimsoll
