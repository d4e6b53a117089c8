#include "agent/model/text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <numeric>

namespace plimsoll {
namespace {

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i <= to.size(); ++i) {
      const std::size_t replaced =
          diagonal + (absl::ascii_tolower(letter) == absl::ascii_tolower(to[i - 1]) ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::string printable(std::string_view text) {
  if (std::ranges::all_of(text, absl::ascii_isprint)) return std::string(text);
  std::string safe;
  for (const char c : text) safe += absl::ascii_isprint(c) ? std::string(1, c) : absl::CHexEscape({&c, 1});
  return safe;
}

std::string in_quotes(std::string_view text) {
  constexpr std::size_t kLongest = 80;
  return fmt::format("\"{}{}\"", printable(text.substr(0, kLongest)), text.size() > kLongest ? "..." : "");
}

Result<std::map<std::string, std::string>> parse_pairs(std::string_view text, char separator) {
  std::map<std::string, std::string> pairs;
  for (const absl::string_view item : absl::StrSplit(std::string(text), ',', absl::SkipWhitespace())) {
    const auto at = item.find(separator);
    if (at == absl::string_view::npos) {
      return invalid("expected NAME{}VALUE, not {}", separator, in_quotes({item.data(), item.size()}));
    }
    const std::string key(absl::StripAsciiWhitespace(item.substr(0, at)));
    if (!pairs.emplace(key, absl::StripAsciiWhitespace(item.substr(at + 1))).second) {
      return invalid("{} is given twice", in_quotes(key));
    }
  }
  return pairs;
}

std::string suggestion(std::string_view word, std::span<const std::string_view> known) {
  const auto distance = [word](std::string_view other) { return edit_distance(word.substr(0, 100), other); };
  const auto closest = std::ranges::min_element(known, {}, distance);
  if (closest == known.end() || distance(*closest) > std::max<std::size_t>(closest->size() / 3, 1)) return "";
  return fmt::format("; did you mean {}?", *closest);
}

std::optional<int> parse_signal(std::string_view text) {
  std::string name = absl::AsciiStrToUpper(std::string(text));
  if (name.starts_with("SIG")) name.erase(0, 3);
  int number = 0;
  if (name.starts_with("RTMIN") || name.starts_with("RTMAX")) {
    if (name.size() > 5 && !absl::SimpleAtoi(name.substr(5), &number)) return std::nullopt;
    number = std::clamp(number, -NSIG, NSIG) + (name.starts_with("RTMIN") ? SIGRTMIN : SIGRTMAX);
  } else if (!absl::SimpleAtoi(name, &number)) {
    for (int candidate = 1; candidate < SIGRTMIN; ++candidate) {
      if (const char* known = ::sigabbrev_np(candidate); known != nullptr && name == known)
        number = candidate;
    }
  }
  return number > 0 && number <= SIGRTMAX ? std::optional(number) : std::nullopt;
}

}  // namespace plimsoll
