#pragma once

// Kubelet's syntax for eviction thresholds.

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "agent/model/result.h"
#include "agent/model/snapshot.h"

namespace plimsoll::eviction {

// A quantity, or a share of capacity. Zero means that the threshold is off.
struct Threshold {
  Quantity quantity;
  double share = 0;

  bool operator==(const Threshold&) const = default;
  Quantity of(Quantity capacity) const { return share > 0 ? capacity * share : quantity; }
};

// By kubelet's signal name.
template <class Value>
using BySignal = std::map<std::string, Value, std::less<>>;
using Thresholds = BySignal<Threshold>;

// "300Mi" or "10%". As in kubelet, "0%" and "100%" switch a threshold off, and "0" is an error.
Result<Threshold> parse_threshold(std::string_view text);

// As in kubelet's configuration file: {"memory.available": "300Mi"}.
Result<Thresholds> parse_thresholds(const std::map<std::string, std::string>& by_signal);

// As in kubelet's flag: "memory.available<300Mi,nodefs.available<10%".
Result<Thresholds> parse_thresholds(std::string_view flag);

// As in kubelet's flags: "memory.available=1m30s", and "memory.available=100Mi", where zero is allowed.
Result<BySignal<Duration>> parse_grace_periods(std::string_view flag);
Result<Thresholds> parse_minimum_reclaims(std::string_view flag);

// What is set for the signal, or for the one whose lines it follows.
template <class Value>
std::optional<Value> value_for(Signal signal, const BySignal<Value>& values) {
  const auto found = values.find(name_of(node_level_of(signal)));
  return found == values.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace plimsoll::eviction
