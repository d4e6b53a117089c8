#include "agent/eviction/threshold.h"

#include <algorithm>
#include <array>

#include "agent/model/quantity.h"
#include "agent/model/snapshot.h"
#include "agent/model/text.h"

namespace plimsoll::eviction {
namespace {

constexpr std::array<std::string_view, 9> kKubeletSignals = {
    "memory.available",      "allocatableMemory.available", "nodefs.available",
    "nodefs.inodesFree",     "imagefs.available",           "imagefs.inodesFree",
    "containerfs.available", "containerfs.inodesFree",      "pid.available"};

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
  Thresholds thresholds;
  for (const auto& [signal, text] : by_signal) {
    if (std::ranges::count(kKubeletSignals, signal) == 0) {
      return invalid("expected a signal such as memory.available, not {}{}", in_quotes(signal),
                     suggestion(signal, kKubeletSignals));
    }
    const auto threshold = parse_threshold(text);
    if (!threshold.ok()) return within(signal, threshold.status());
    thresholds[signal] = *threshold;
  }
  return thresholds;
}

Result<Thresholds> parse_thresholds(std::string_view flag) {
  ASSIGN_OR_RETURN(const auto by_signal, parse_pairs(flag, '<'));
  return parse_thresholds(by_signal);
}

std::optional<Threshold> memory_threshold(const Thresholds& thresholds) {
  const auto found = thresholds.find(name_of(Signal::kMemory));
  return found == thresholds.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace plimsoll::eviction
