#pragma once

// What to ask Prometheus about a container, and how to read its answers. Pure.

#include <string>
#include <vector>

#include "agent/aggregator/history/values.h"

namespace plimsoll::aggregator::prometheus {

inline constexpr std::chrono::seconds kStep = 5min;

// A regular expression for the names that Kubernetes gives to the pods of KIND/NAME.
std::string pod_pattern(std::string_view workload);

// Each takes the busiest replica, so a series that is scraped twice does no harm.
template <class Value>
struct PerSignal {
  Value cpu;
  Value throttled;
  Value memory;
};

// `selector` is more label matchers, or empty.
PerSignal<std::string> queries_for(const Key& key, std::string_view selector);

// From the bodies of query_range's replies. Oldest first.
Result<std::vector<recommend::Sample>> samples_in(const PerSignal<std::string>& replies);

}  // namespace plimsoll::aggregator::prometheus
