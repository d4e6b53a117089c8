// The first line is a selector, as text or as JSON. Each further line is a label, as KEY=VALUE.

#include <nlohmann/json.hpp>
#include <sstream>

#include "agent/kube/selector.h"
#include "tests/fuzz/fuzzer.h"

namespace plimsoll {
namespace {

using kube::Selector;

void check_text(const std::string& text, const kube::Labels& labels) {
  const Result<Selector> selector = Selector::parse(text);
  if (!accepted(selector)) return;
  require(Selector::parse(" \t" + text + " ") == selector);
  if (selector->empty()) return require(selector->matches(labels));
  const bool matches = selector->matches(labels);
  require(Selector::parse(text + "," + text).value().matches(labels) == matches);
  // A comma means "and", so of these two exactly one is as the whole.
  const bool with = Selector::parse(text + ",app").value().matches(labels);
  const bool without = Selector::parse("!app," + text).value().matches(labels);
  require(with == (matches && labels.contains("app")) && without == (matches && !labels.contains("app")));
}

void check_object(const std::string& text, const kube::Labels& labels) {
  try {
    const nlohmann::json object = nlohmann::json::parse(text);
    const Result<Selector> selector = Selector::from_object(object);
    if (!accepted(selector) || !selector->matches(labels) || !object.contains("matchLabels")) return;
    for (const auto& wanted : object["matchLabels"].items())
      require(labels.at(wanted.key()) == wanted.value().get<std::string>());
  } catch (const nlohmann::json::exception&) {
    // That is how an object of the wrong shape is refused.
    return;
  }
}

}  // namespace

void check(std::string_view input) {
  std::istringstream lines{std::string(input)};
  std::string text;
  std::getline(lines, text);
  kube::Labels labels;
  for (std::string key, value; std::getline(lines, key, '=') && std::getline(lines, value);)
    labels[key] = value;
  text.starts_with('{') ? check_object(text, labels) : check_text(text, labels);
}

}  // namespace plimsoll
