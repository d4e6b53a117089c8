#include "agent/model/quantity.h"

#include <absl/time/time.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>

#include "agent/model/text.h"

namespace plimsoll {
namespace {

struct Scale {
  int power_of_two = 0;
  int power_of_ten = 0;
};

std::optional<Scale> parse_suffix(std::string_view suffix) {
  if (suffix.empty()) return Scale{};
  if (const auto at = std::string_view("KMGTPE").find(suffix[0]);
      at != std::string_view::npos && suffix.substr(1) == "i") {
    return Scale{.power_of_two = 10 * static_cast<int>(at + 1)};
  }
  if (const auto at = std::string_view("num kMGTPE").find(suffix);
      at != std::string_view::npos && suffix.size() == 1 && suffix != " ") {
    return Scale{.power_of_ten = 3 * static_cast<int>(at) - 9};
  }
  if (suffix[0] != 'e' && suffix[0] != 'E') return std::nullopt;
  suffix.remove_prefix(suffix.substr(1).starts_with('+') && !suffix.substr(1).starts_with("+-") ? 2 : 1);
  std::int16_t exponent = 0;
  const auto [end, error] = std::from_chars(suffix.data(), suffix.data() + suffix.size(), exponent);
  if (error != std::errc{} || end != suffix.data() + suffix.size()) return std::nullopt;
  return Scale{.power_of_ten = exponent};
}

// Integers all the way, because 0.1 in floating point would round up to 101m.
std::optional<std::int64_t> parse_quantity(std::string_view text, int unit_power_of_ten) {
  // With more digits than this, a binary suffix could overflow 128 bits.
  constexpr std::size_t kMostDigits = 20;
  constexpr auto kLargest = static_cast<std::int64_t>(Bytes::kLargest);
  if (text.starts_with('+')) text.remove_prefix(1);
  const std::string_view number = text.substr(0, text.find_first_not_of("0123456789."));
  const auto points = static_cast<std::size_t>(std::ranges::count(number, '.'));
  const auto scale = parse_suffix(text.substr(number.size()));
  if (!scale || points > 1 || number.size() == points || number.size() - points > kMostDigits)
    return std::nullopt;

  __uint128_t value = 0;
  for (const char digit : number) {
    if (digit != '.') value = value * 10 + (digit - '0');
  }
  value <<= scale->power_of_two;
  int power = scale->power_of_ten + unit_power_of_ten;
  if (points == 1) power -= static_cast<int>(number.size() - number.find('.') - 1);
  for (; power < 0 && value > 1; ++power) value = (value + 9) / 10;
  for (; power > 0 && value > 0 && value < kLargest; --power) value *= 10;
  return value < kLargest ? static_cast<std::int64_t>(value) : kLargest;
}

constexpr std::array<const char*, 6> kBinarySuffixes = {"", "Ki", "Mi", "Gi", "Ti", "Pi"};

}  // namespace

Result<Bytes> parse_bytes(std::string_view text) {
  if (const auto count = parse_quantity(text, 0)) return Bytes{*count};
  return invalid("expected a quantity such as 300Mi or 1.5Gi, not {}", in_quotes(text));
}

Result<Millicores> parse_millicores(std::string_view text) {
  if (const auto count = parse_quantity(text, 3)) return Millicores{*count};
  return invalid("expected a CPU quantity such as 250m or 2, not {}", in_quotes(text));
}

Result<double> parse_decimal(std::string_view text) {
  double value = 0;
  const auto [end, error] =
      std::from_chars(text.data(), text.data() + text.size(), value, std::chars_format::fixed);
  if (error == std::errc{} && end == text.data() + text.size() && std::isfinite(value) && value >= 0)
    return value;
  return invalid("expected a number, not {}", in_quotes(text));
}

Result<Duration> parse_duration(std::string_view text) {
  absl::Duration duration;
  if (absl::ParseDuration(std::string(text), &duration) && duration >= absl::ZeroDuration() &&
      duration <= absl::Hours(24 * 365)) {
    return absl::ToChronoNanoseconds(duration);
  }
  return invalid("expected a duration such as 30s or 5m, of at most a year, not {}", in_quotes(text));
}

std::string to_quantity(Bytes bytes) {
  std::size_t suffix = 0;
  for (; bytes.count != 0 && bytes.count % 1024 == 0 && suffix + 1 < kBinarySuffixes.size(); ++suffix) {
    bytes = bytes / 1024;
  }
  return fmt::format("{}{}", bytes.count, kBinarySuffixes[suffix]);
}

std::string to_quantity(Millicores cpu) {
  return cpu.count % 1000 == 0 ? std::to_string(cpu.count / 1000) : fmt::format("{}m", cpu.count);
}

std::string approximately(Bytes bytes) {
  double value = bytes.real();
  std::size_t suffix = 0;
  for (; std::abs(value) >= 1024 && suffix + 1 < kBinarySuffixes.size(); ++suffix) value /= 1024;
  const bool tenths = std::abs(value) < 10 && std::round(value * 10) != std::round(value) * 10;
  return fmt::format("{:.{}f}{}", value, tenths ? 1 : 0, kBinarySuffixes[suffix]);
}

std::string approximately(Quantity quantity, ResourceKind kind) {
  const bool bytes = kind == ResourceKind::kMemory || kind == ResourceKind::kDisk;
  return bytes ? approximately(as_bytes(quantity)) : std::to_string(quantity.count);
}

std::string to_text(Duration duration) { return absl::FormatDuration(absl::FromChrono(duration)); }

// Kept within 250 years of 1970, so that sums and differences fit in nanoseconds.
std::optional<WallTime> parse_time(const std::string& text) {
  absl::Time time;
  if (!absl::ParseTime(absl::RFC3339_full, text, &time, nullptr)) return std::nullopt;
  return absl::ToChronoTime(
      std::clamp(time, absl::UnixEpoch(), absl::UnixEpoch() + absl::Hours(24 * 365 * 250)));
}

std::string to_text(WallTime time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", absl::FromChrono(time), absl::UTCTimeZone());
}

}  // namespace plimsoll
