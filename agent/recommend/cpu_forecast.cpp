#include "agent/recommend/cpu_forecast.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

namespace plimsoll::recommend {
namespace {

constexpr std::size_t kLevels = 256;
constexpr std::size_t kSlotsInAnHour = 12;

// Prices, in units of `dear`: of a slot in which use exceeds the request, and of changing the request.
constexpr double kOverrunPrice = 10.5;
constexpr double kChangePrice = 0.05;
// How far the forecast rests on what followed like moments. The rest is on the last twenty minutes or so.
constexpr double kTrustInLikeness = 0.6;

template <std::size_t kSize, class Function>
constexpr std::array<double, kSize> tabulate(Function function) {
  std::array<double, kSize> table{};
  for (std::size_t index = 0; index < kSize; ++index) table[index] = function(static_cast<double>(index));
  return table;
}

constexpr auto kMillicores = [] {
  std::array<std::int64_t, kLevels> ladder{};
  for (std::size_t level = 1; level < kLevels; ++level)
    ladder[level] = std::max(ladder[level - 1] + 1, ladder[level - 1] * 1044 / 1000);
  return ladder;
}();

constexpr double bell(double distance) { return 1 / (1 + distance * distance); }
// By the distance in levels.
constexpr auto kAlike = tabulate<kLevels>([](double steps) { return bell(steps / 3) * bell(steps / 3); });
constexpr auto kRoughlyAlike = tabulate<kLevels>([](double steps) { return bell(steps / 7); });
// By age in slots.
constexpr auto kFreshness =
    tabulate<kCpuSlots>([](double age) { return 1 + 5 / (1 + age / kSlotsInAnHour); });

// The chance of each level.
using Odds = std::array<double, kLevels>;

void add_recent(std::span<const CpuLevel> past, double share, Odds& odds) {
  constexpr double kFade = 0.78;
  const auto recent = past.first(std::min(past.size(), 2 * kSlotsInAnHour));
  double weight = share * (1 - kFade) / (1 - std::pow(kFade, recent.size()));
  for (const CpuLevel level : recent) {
    odds[level] += weight;
    weight *= kFade;
  }
}

// Each past slot counts as far as the two before it, and the one an hour before it, resemble those of the
// slot to come. So a load that tends to last is followed, and a lone spike is not. Returns the share that it
// used, which is less than `share` if the present is like nothing on record.
double add_like_moments(std::span<const CpuLevel> past, double share, Odds& odds) {
  Odds weights{};
  double total = 0;
  for (std::size_t age = 0; age + kSlotsInAnHour < past.size(); ++age) {
    const auto distance = [&](std::size_t lag) { return std::abs(past[age + lag] - past[lag - 1]); };
    const double weight = kFreshness[age] * kAlike[distance(1)] * kRoughlyAlike[distance(2)] *
                          kRoughlyAlike[distance(kSlotsInAnHour)];
    weights[past[age]] += weight;
    total += weight;
  }
  constexpr double kDoubt = 0.02;
  const double scale = share / (total + kDoubt);
  for (std::size_t level = 0; level < kLevels; ++level) odds[level] += weights[level] * scale;
  return total * scale;
}

}  // namespace

CpuLevel cpu_level(double millicores) {
  constexpr double kRoundingError = 1e-6;
  const auto* step =
      std::lower_bound(kMillicores.begin() + 1, kMillicores.end() - 1, millicores - kRoundingError,
                       [](std::int64_t rung, double value) { return static_cast<double>(rung) < value; });
  return static_cast<CpuLevel>(step - kMillicores.begin());
}

Millicores cpu_at(CpuLevel level) { return {kMillicores[level]}; }

CpuLevel cheapest_request(std::span<const CpuLevel> past, CpuLevel held, double dear) {
  Odds odds{};
  add_recent(past, 1 - add_like_moments(past, kTrustInLikeness, odds), odds);

  CpuLevel best = past.front();
  double least = std::numeric_limits<double>::infinity();
  double overrun = 0;
  const double price = 1 / dear;
  for (CpuLevel level = kLevels - 1; level > 0; --level) {
    const double cost =
        cpu_at(level).real() * price + overrun * kOverrunPrice + (level == held ? 0 : kChangePrice);
    if (cost < least) least = cost, best = level;
    overrun += odds[level];
    // Where use never falls, going under it must not look like a saving.
    if (overrun > 0.5) break;
  }
  return best;
}

}  // namespace plimsoll::recommend
