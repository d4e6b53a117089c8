#include "agent/aggregator/report/assessment.h"

namespace plimsoll::aggregator::report {
namespace {

constexpr double kHoursInAMonth = 730;
constexpr double kIdleShare = 0.2;

Resources resources_of(const recommend::Advice& advice) {
  Resources resources;
  if (advice.cpu) resources.cpu = {advice.cpu->target, advice.cpu_limit};
  if (advice.memory) resources.memory = {advice.memory->target, advice.memory_limit};
  return resources;
}

// `price` is that of one unit for all replicas. What is unknown counts as needed.
template <class AmountType>
Money money_for(std::optional<AmountType> request, std::optional<double> used,
                std::optional<AmountType> estimate, double price) {
  if (!request) return {};
  return {.cost = request->real() * price,
          .waste = std::max(request->real() - used.value_or(request->real()), 0.0) * price,
          .saving = (*request - estimate.value_or(*request)).at_least_zero().real() * price};
}

template <class AmountType>
void flag_use(std::optional<AmountType> request, std::optional<double> used, Flag idle, Flag over,
              Assessment& row) {
  if (!request || request->count == 0) {
    row.flags[kNoRequest] = true;
  } else if (used) {
    row.flags[idle] = *used < request->real() * kIdleShare;
    row.flags[over] = *used > request->real();
  }
}

}  // namespace

Money& Money::operator+=(const Money& other) {
  return *this = {cost + other.cost, waste + other.waste, saving + other.saving};
}

Assessment assess(const Key& key, const Profile& profile, const Terms& terms, WallTime now) {
  const recommend::Advice advice = profile.estimator.advice(recommend::Pace::kSteady);
  Assessment row{
      .key = key,
      .replicas = profile.replicas,
      .current = profile.resources,
      .cpu_cores = profile.cpu_cores,
      .memory = profile.memory,
      .estimate = resources_of(advice),
      .recommended = resources_of(recommend::respecting(profile.resources, advice, terms.probation_days)),
      .days = advice.days,
      .confidence = advice.confidence()};

  const auto& [cpu, memory] = row.current;
  const auto millicores = row.cpu_cores ? std::optional(*row.cpu_cores * 1000) : std::nullopt;
  const auto bytes = row.memory ? std::optional(row.memory->real()) : std::nullopt;
  const double hours = kHoursInAMonth * row.replicas;
  row.money = money_for(cpu.request, millicores, row.estimate.cpu.request, terms.core_price / 1000 * hours);
  row.money +=
      money_for(memory.request, bytes, row.estimate.memory.request, terms.gib_price / (1_GiB).real() * hours);

  const auto is_recent = [now](const Incidents& incidents) {
    return incidents.count > 0 && now - incidents.last < 8 * 24h;
  };
  row.flags[kOomKilled] = is_recent(profile.oom_kills);
  row.flags[kRescued] = is_recent(profile.rescues);
  row.flags[kMemoryLimitTight] = memory.limit && row.estimate.memory.request > memory.limit;
  row.flags[kThrottled] = profile.throttled > 0.1;
  flag_use(cpu.request, millicores, kCpuIdle, kCpuOverRequest, row);
  flag_use(memory.request, bytes, kMemoryIdle, kMemoryOverRequest, row);
  for (std::size_t flag = 0; flag < kFlags.size(); ++flag)
    row.risk += row.flags[flag] ? kFlags[flag].risk : 0;
  return row;
}

}  // namespace plimsoll::aggregator::report
