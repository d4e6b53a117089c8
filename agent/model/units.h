#pragma once

#include <chrono>
#include <compare>
#include <concepts>
#include <cstdint>

namespace plimsoll {

struct ByteUnit;
struct SignalUnit;

// A whole number of one unit. Amounts of different units do not mix.
template <class Unit>
struct Amount {
  std::int64_t count = 0;

  constexpr auto operator<=>(const Amount&) const = default;
  constexpr Amount operator+(Amount other) const { return {count + other.count}; }
  constexpr Amount operator-(Amount other) const { return {count - other.count}; }
  constexpr Amount& operator+=(Amount other) { return *this = *this + other; }
  constexpr Amount& operator-=(Amount other) { return *this = *this - other; }
  constexpr Amount operator/(std::int64_t divisor) const { return {count / divisor}; }
  constexpr double operator/(Amount other) const { return real() / other.real(); }
  constexpr Amount operator*(double factor) const {
    const double product = real() * factor;
    return {product < kLargest ? static_cast<std::int64_t>(product) : static_cast<std::int64_t>(kLargest)};
  }

  // Bytes are one of the things that a signal counts. The way back is `as_bytes`.
  template <std::same_as<SignalUnit> To>
    requires std::same_as<Unit, ByteUnit>
  constexpr operator Amount<To>() const {
    return {count};
  }

  constexpr double real() const { return static_cast<double>(count); }
  constexpr Amount at_least_zero() const { return {count > 0 ? count : 0}; }
  constexpr Amount rounded_down(Amount step) const { return {count / step.count * step.count}; }
  constexpr Amount rounded_up(Amount step) const { return (*this + step - Amount{1}).rounded_down(step); }

  // 4 PiB. Parsing and scaling stop here, so that a node's sums cannot overflow.
  static constexpr double kLargest = 0x1p52;
};

using Bytes = Amount<ByteUnit>;
using Millicores = Amount<struct MillicoreUnit>;
// Bytes, inodes or tasks, as its signal says. One eviction policy serves them all.
using Quantity = Amount<SignalUnit>;

constexpr Bytes as_bytes(Quantity quantity) { return {quantity.count}; }

constexpr Bytes operator""_KiB(unsigned long long count) { return {static_cast<std::int64_t>(count << 10)}; }
constexpr Bytes operator""_MiB(unsigned long long count) { return {static_cast<std::int64_t>(count << 20)}; }
constexpr Bytes operator""_GiB(unsigned long long count) { return {static_cast<std::int64_t>(count << 30)}; }
constexpr Millicores operator""_mCPU(unsigned long long count) { return {static_cast<std::int64_t>(count)}; }

// Decisions use a clock that never steps. Wall time is for records alone.
using Clock = std::chrono::steady_clock;
using Time = Clock::time_point;
using Duration = Clock::duration;
using WallClock = std::chrono::system_clock;
using WallTime = WallClock::time_point;
using namespace std::chrono_literals;

constexpr double seconds_in(Duration duration) { return std::chrono::duration<double>(duration).count(); }

}  // namespace plimsoll
