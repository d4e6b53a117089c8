#include "agent/eviction/threshold.h"

#include <algorithm>
#include <array>

#include "agent/model/quantity.h"
#include "agent/model/text.h"

namespace plimsoll::eviction {
namespace {

// The last of ours has no lines of its own, in kubelet or here.
constexpr auto kKubeletSignals = [] {
  std::array<std::string_view, kSignals.size() - 1> names;
  for (std::size_t i = 0; i < names.size(); ++i) names[i] = kSignals[i].name;
  return names;
}();

template <class Value>
Result<BySignal<Value>> parse_each(const Result<std::map<std::string, std::string>>& texts,
                                   Result<Value> (*parse)(std::string_view)) {
  RETURN_IF_ERROR(texts.status());
  BySignal<Value> values;
  for (const auto& [signal, text] : *texts) {
    if (!std::ranges::contains(kKubeletSignals, signal)) {
      return invalid("expected a signal such as memory.available, not {}{}", in_quotes(signal),
                     suggestion(signal, kKubeletSignals));
    }
    const Result<Value> value = parse(text);
    if (!value.ok()) return within(signal, value.status());
    values[signal] = *value;
  }
  return values;
}

}  // namespace

Result<Threshold> parse_threshold(std::string_view text) {
  if (text == "0%" || text == "100%") return Threshold{};
  if (text.ends_with('%')) {
    const auto percent = parse_decimal(text.substr(0, text.size() - 1));
    if (percent.ok() && *percent <= 100) return Threshold{.share = *percent / 100};
  } else if (const auto quantity = parse_bytes(text); quantity.ok() && quantity->count > 0) {
    return Threshold{.quantity = *quantity};
  }
  return invalid("expected a positive quantity such as 300Mi or a percentage such as 10%, not {}",
                 in_quotes(text));
}

Result<Thresholds> parse_thresholds(const std::map<std::string, std::string>& by_signal) {
  return parse_each(by_signal, parse_threshold);
}

Result<Thresholds> parse_thresholds(std::string_view flag) {
  return parse_each(parse_pairs(flag, '<'), parse_threshold);
}

Result<BySignal<Duration>> parse_grace_periods(std::string_view flag) {
  return parse_each(parse_pairs(flag, '='), parse_duration);
}

Result<Thresholds> parse_minimum_reclaims(std::string_view flag) {
  const auto parse = [](std::string_view text) {
    return parse_bytes(text) == Result<Bytes>(Bytes{}) ? Threshold{} : parse_threshold(text);
  };
  return parse_each(parse_pairs(flag, '='), +parse);
}

}  // namespace plimsoll::eviction
