#pragma once

// Kubernetes' quantities and Go's durations, to and from text.

#include <optional>
#include <string>
#include <string_view>

#include "agent/model/result.h"
#include "agent/model/signal.h"
#include "agent/model/units.h"

namespace plimsoll {

// Such as "128Mi", "1.5G", "12e6" or "250m". A fraction of the unit rounds up, as in Kubernetes. Negative
// amounts are refused, and huge ones stop at Amount::kLargest.
Result<Bytes> parse_bytes(std::string_view text);
Result<Millicores> parse_millicores(std::string_view text);

// A plain, non-negative decimal such as "2" or "12.5".
Result<double> parse_decimal(std::string_view text);

// Such as "30s" or "1m30s".
Result<Duration> parse_duration(std::string_view text);

// Exact: parsing gives the same amount back.
std::string to_quantity(Bytes bytes);
std::string to_quantity(Millicores cpu);

// Rounded for people, such as "1.5Gi" or "312Mi".
std::string approximately(Bytes bytes);
// The same for bytes, and the exact count for inodes and tasks.
std::string approximately(Quantity quantity, ResourceKind kind);

std::string to_text(Duration duration);

// RFC 3339 in UTC, to the second.
std::string to_text(WallTime time);
std::optional<WallTime> parse_time(const std::string& text);

}  // namespace plimsoll
