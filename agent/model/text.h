#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "agent/model/result.h"

namespace plimsoll {

// With control characters escaped, so that a user's text cannot steer a terminal or forge a log line.
std::string printable(std::string_view text);

// In quotes for an error message, and cut short if long.
std::string in_quotes(std::string_view text);

// Splits "a<1, b<2" at the commas and at `separator`, and trims each part. A repeated key is an error.
Result<std::map<std::string, std::string>> parse_pairs(std::string_view text, char separator);

// "; did you mean X?" if one of `known` is close to `word`, or else nothing.
std::string suggestion(std::string_view word, std::span<const std::string_view> known);

// Linux's number for "SIGTERM", "TERM", "SIGRTMIN+3" or "15".
std::optional<int> parse_signal(std::string_view text);

}  // namespace plimsoll
