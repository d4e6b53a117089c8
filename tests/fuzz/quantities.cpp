#include <cmath>
#include <csignal>

#include "agent/model/quantity.h"
#include "agent/model/text.h"
#include "tests/fuzz/fuzzer.h"

namespace plimsoll {
namespace {

// The C library is the judge of numbers that have no suffix.
void compare_with_strtold(const std::string& text, Bytes parsed) {
  char* end = nullptr;
  const long double number = std::strtold(text.c_str(), &end);
  if (*end != '\0') return;
  const long double expected = std::min<long double>(number, Bytes::kLargest);
  require(parsed.real() > expected - 0.01L && parsed.real() < expected + 1.01L);
}

void check_amounts(std::string_view text) {
  const Result<Bytes> bytes = parse_bytes(text);
  const Result<Millicores> cpu = parse_millicores(text);
  require(accepted(bytes) == accepted(cpu));
  if (!bytes.ok()) return;
  require(bytes->count >= 0 && bytes->real() <= Bytes::kLargest);
  require(parse_bytes(to_quantity(*bytes)) == bytes && parse_millicores(to_quantity(*cpu)) == cpu);
  require(cpu->real() == Millicores::kLargest || bytes->count == (cpu->count + 999) / 1000);
  require(std::abs(parse_bytes(approximately(*bytes)).value().real() - bytes->real()) <= bytes->real() / 19);
  require(!text.contains("+-"));
  compare_with_strtold(std::string(text), *bytes);
}

}  // namespace

void check(std::string_view input) {
  check_amounts(input);
  if (const auto decimal = parse_decimal(input); accepted(decimal))
    require(std::isfinite(*decimal) && *decimal >= 0);
  if (const auto duration = parse_duration(input); accepted(duration))
    require(*duration >= 0s && parse_duration(to_text(*duration)) == duration);
  if (const auto time = parse_time(std::string(input))) {
    // Callers take its distance from now, and add up to a year.
    require(WallClock::now() - (*time + 365 * 24h) != Duration::min());
    require(parse_time(to_text(*time)) == std::chrono::floor<std::chrono::seconds>(*time));
  }
  if (const auto signal = parse_signal(input))
    require(*signal > 0 && *signal <= SIGRTMAX && parse_signal(std::to_string(*signal)) == signal);
}

}  // namespace plimsoll
