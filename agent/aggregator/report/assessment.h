#pragma once

// What one container costs, wastes and risks. Pure.

#include <array>
#include <bitset>
#include <string_view>

#include "agent/aggregator/history/values.h"

namespace plimsoll::aggregator::report {

struct Terms {
  // For an hour.
  double core_price = 0;
  double gib_price = 0;
  std::string currency;
  double probation_days = recommend::kProbationDays;
};

// In the order of kFlags.
enum Flag {
  kOomKilled,
  kRescued,
  kMemoryLimitTight,
  kThrottled,
  kMemoryOverRequest,
  kNoRequest,
  kCpuOverRequest,
  kCpuIdle,
  kMemoryIdle,
};

struct FlagFacts {
  std::string_view name;
  // Each outweighs all that follow it together. 0 for what is only waste.
  int risk;
  std::string_view meaning;
};

inline constexpr std::array<FlagFacts, 9> kFlags = {{
    {"oom-killed", 64, "The kernel killed it for lack of memory in the last eight days."},
    {"rescued", 32, "Its memory limit had to be lifted in the last eight days."},
    {"memory-limit-tight", 16, "Its memory limit is below what its peaks call for."},
    {"throttled", 8, "It hits its CPU limit in over a tenth of all periods."},
    {"memory-over-request", 4, "It uses more memory than it requests, so it is early in line for eviction."},
    {"no-request", 2, "It lacks a request for CPU or memory, so the scheduler sets none aside."},
    {"cpu-over-request", 1, "It uses more CPU than it requests, so it slows down on a busy node."},
    {"cpu-idle", 0, "It uses under 20% of its CPU request."},
    {"memory-idle", 0, "It uses under 20% of its memory request."},
}};

// A month's, for all replicas.
struct Money {
  // Of the requests.
  double cost = 0;
  // Of the part of them that lies unused.
  double waste = 0;
  // Of the part that the estimate would free.
  double saving = 0;

  Money& operator+=(const Money& other);
};

struct Assessment {
  Key key;
  int replicas = 0;
  // These are for one replica.
  Resources current;
  std::optional<double> cpu_cores;
  std::optional<Bytes> memory;
  // What the history supports, and the same with nothing lowered while that is short.
  Resources estimate;
  Resources recommended;

  double days = 0;
  std::string_view confidence;
  Money money;
  std::bitset<kFlags.size()> flags;
  int risk = 0;
};

Assessment assess(const Key& key, const Profile& profile, const Terms& terms, WallTime now);

}  // namespace plimsoll::aggregator::report
