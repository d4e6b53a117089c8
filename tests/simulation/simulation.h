#pragma once

// What both simulations share. Each is a series of episodes, and an episode depends on its seed alone.

#include <fmt/format.h>

#include <algorithm>
#include <initializer_list>
#include <random>
#include <string>
#include <string_view>

#include "agent/model/units.h"

namespace plimsoll::simulation {

// Not the standard distributions, which differ between libraries.
class Random {
 public:
  explicit Random(std::uint64_t seed) : bits_(seed) {}

  // Both ends included.
  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(bits_() % (high - low + 1));
  }
  Duration between(Duration low, Duration high) { return 1ms * between(low / 1ms, high / 1ms); }
  bool one_in(std::int64_t count) { return between(1, count) == 1; }
  // Whether something that happens once in `mean` falls within `span`.
  bool happens(Duration span, Duration mean) { return between(1, mean / 1ms) <= span / 1ms; }
  template <class Value>
  Value one_of(std::initializer_list<Value> values) {
    return values.begin()[between(0, std::ssize(values) - 1)];
  }

 private:
  std::mt19937_64 bits_;
};

void count_step();
// Counts something that the run should come across. The totals show that it tested anything at all.
void count(std::string_view what);
// Adds a line to the recent history that a failure prints.
void trace(std::string line);

// Prints the seed and the step, and exits.
[[noreturn]] void fail(std::string_view invariant, const std::string& detail);

template <class... Arguments>
void expect(bool holds, std::string_view invariant, fmt::format_string<Arguments...> format,
            Arguments&&... arguments) {
  if (!holds) fail(invariant, fmt::format(format, std::forward<Arguments>(arguments)...));
}

namespace invariant {
inline constexpr std::string_view kProtected = "no protected pod is evicted";
inline constexpr std::string_view kShortage = "no eviction without a shortage";
inline constexpr std::string_view kNeedless = "no needless victim";
inline constexpr std::string_view kCured = "a shortage that can be cured is";
inline constexpr std::string_view kCap = "evictions keep to their cap";
inline constexpr std::string_view kUsage = "no limit under usage";
inline constexpr std::string_view kCeiling = "no limit over its ceiling";
inline constexpr std::string_view kQos = "QoS never changes";
inline constexpr std::string_view kEnds = "every intent ends";
inline constexpr std::string_view kStall = "no brake becomes a stall";
inline constexpr std::string_view kTwoWriters = "no pod is marked Failed while it runs";
}  // namespace invariant

// The eviction policy, for one resource and one kind of line.
void run_policy_episode(Random& random);
// The daemon's own code, on a node that exists only in memory.
void run_daemon_episode(Random& random);

}  // namespace plimsoll::simulation
