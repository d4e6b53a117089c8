#include "agent/kube/selector.h"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "agent/kube/json.h"
#include "agent/model/text.h"

namespace plimsoll::kube {
namespace {

constexpr std::string_view kSpace = " \t\r\n";

// Letters and digits, with `marks` allowed between them.
bool is_word(std::string_view text, std::string_view marks, std::size_t longest) {
  const auto plain = [](unsigned char letter) { return letter < 128 && std::isalnum(letter) != 0; };
  const auto allowed = [&](char letter) { return plain(letter) || marks.contains(letter); };
  return !text.empty() && text.size() <= longest && plain(text.front()) && plain(text.back()) &&
         std::ranges::all_of(text, allowed);
}

bool is_name(std::string_view text) { return is_word(text, "-_.", 63); }

bool is_key(std::string_view text) {
  const std::size_t slash = text.find('/');
  if (slash == text.npos) return is_name(text);
  return is_word(text.substr(0, slash), "-.", 253) && is_name(text.substr(slash + 1));
}

std::optional<std::int64_t> integer_in(const std::string& text) {
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc{} && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

void skip_space(std::string_view& rest) {
  rest.remove_prefix(std::min(rest.find_first_not_of(kSpace), rest.size()));
}

bool take(std::string_view& rest, std::string_view symbol) {
  skip_space(rest);
  if (!rest.starts_with(symbol)) return false;
  rest.remove_prefix(symbol.size());
  return true;
}

// It may be empty.
std::string take_word(std::string_view& rest) {
  skip_space(rest);
  std::string word(rest.substr(0, rest.find_first_of(" \t\r\n=!(),<>")));
  rest.remove_prefix(word.size());
  return word;
}

}  // namespace

Status Selector::add(Requirement requirement) {
  const auto& [key, test, values] = requirement;
  if (!is_key(key)) return invalid("{} is not a label's key", in_quotes(key));
  if (values.empty() != (test == Test::kExists || test == Test::kAbsent))
    return invalid("the test of {} {}", in_quotes(key), values.empty() ? "needs a value" : "takes no value");
  for (const std::string& value : values) {
    if (!value.empty() && !is_name(value)) return invalid("{} is not a label's value", in_quotes(value));
    if ((test == Test::kGreater || test == Test::kLess) && !integer_in(value))
      return invalid("< and > need an integer, not {}", in_quotes(value));
  }
  requirements_.push_back(std::move(requirement));
  return absl::OkStatus();
}

Status Selector::add_from_text(std::string_view& rest) {
  if (take(rest, "!")) return add({take_word(rest), Test::kAbsent});
  const std::string key = take_word(rest);
  for (const auto& [symbol, test] : {std::pair{"==", Test::kIn},
                                     {"=", Test::kIn},
                                     {"!=", Test::kNotIn},
                                     {">", Test::kGreater},
                                     {"<", Test::kLess}}) {
    if (take(rest, symbol)) return add({key, test, {take_word(rest)}});
  }
  const std::string word = take_word(rest);
  if (word.empty()) return add({key, Test::kExists});
  if (word != "in" && word != "notin")
    return invalid("expected =, ==, !=, <, >, in or notin after {}, not {}", in_quotes(key), in_quotes(word));
  if (!take(rest, "(")) return invalid("expected ( after {}", word);
  std::vector<std::string> values = {take_word(rest)};
  while (take(rest, ",")) values.push_back(take_word(rest));
  if (!take(rest, ")")) return invalid("expected a comma or ) after {}", in_quotes(values.back()));
  return add({key, word == "in" ? Test::kIn : Test::kNotIn, std::move(values)});
}

Result<Selector> Selector::parse(std::string_view text) {
  if (text.size() > kLongestText) return invalid("a selector may have at most {} bytes", kLongestText);
  Selector selector;
  skip_space(text);
  if (text.empty()) return selector;
  do {
    RETURN_IF_ERROR(selector.add_from_text(text));
  } while (take(text, ","));
  if (!text.empty()) return invalid("expected a comma before {}", in_quotes(text));
  return selector;
}

Result<Selector> Selector::from_object(const nlohmann::json& object) {
  static const std::map<std::string, Test> kOperators = {
      {"In", Test::kIn}, {"NotIn", Test::kNotIn}, {"Exists", Test::kExists}, {"DoesNotExist", Test::kAbsent}};
  Selector selector;
  for (const auto& label : at(object, {"matchLabels"}).items())
    RETURN_IF_ERROR(selector.add({label.key(), Test::kIn, {label.value().get<std::string>()}}));
  for (const nlohmann::json& expression : at(object, {"matchExpressions"})) {
    const std::string name = text_at(expression, {"operator"});
    if (!kOperators.contains(name))
      return invalid("expected In, NotIn, Exists or DoesNotExist, not {}", in_quotes(name));
    Requirement requirement{text_at(expression, {"key"}), kOperators.at(name)};
    for (const nlohmann::json& value : at(expression, {"values"})) requirement.values.push_back(value);
    RETURN_IF_ERROR(selector.add(std::move(requirement)));
  }
  return selector;
}

bool Selector::matches(const Labels& labels) const {
  return std::ranges::all_of(requirements_, [&labels](const Requirement& requirement) {
    const auto& [key, test, values] = requirement;
    const auto label = labels.find(key);
    if (label == labels.end()) return test == Test::kNotIn || test == Test::kAbsent;
    if (test == Test::kExists || test == Test::kAbsent) return test == Test::kExists;
    if (test == Test::kIn || test == Test::kNotIn)
      return std::ranges::contains(values, label->second) == (test == Test::kIn);
    const auto number = integer_in(label->second);
    const auto bound = integer_in(values.front());
    return number && (test == Test::kGreater ? number > bound : number < bound);
  });
}

}  // namespace plimsoll::kube
