#include "agent/aggregator/fleet/intake.h"

#include <absl/strings/numbers.h>

#include <algorithm>

#include "agent/api/fleet.pb.h"

namespace plimsoll::aggregator {
namespace {

// Kubernetes allows 253 bytes for a name, and 63 for a kind.
constexpr std::size_t kLongestName = 320;
constexpr std::int64_t kYearSeconds = 365 * 24 * 3600;

std::int64_t in_range(std::int64_t amount) {
  return std::clamp<std::int64_t>(amount, 0, static_cast<std::int64_t>(Bytes::kLargest));
}

// False for a NaN too.
bool is_within(float value, float most) { return value >= 0 && value <= most; }

void tidy(v1::Amounts& amounts) {
  if (amounts.has_cpu_millicores()) amounts.set_cpu_millicores(in_range(amounts.cpu_millicores()));
  if (amounts.has_memory_bytes()) amounts.set_memory_bytes(in_range(amounts.memory_bytes()));
}

void tidy(v1::ContainerUsage& usage) {
  if (usage.has_requests()) tidy(*usage.mutable_requests());
  if (usage.has_limits()) tidy(*usage.mutable_limits());
  if (!is_within(usage.cpu_cores(), 1e6)) usage.clear_cpu_cores();
  if (!is_within(usage.throttled(), 1)) usage.clear_throttled();
  if (usage.memory_peak_bytes() != in_range(usage.memory_peak_bytes())) usage.clear_memory_peak_bytes();
  usage.set_short_at_bytes(in_range(usage.short_at_bytes()));
}

void tidy(v1::NodeUsage& node) {
  for (v1::Amounts* amounts : {node.mutable_capacity(), node.mutable_requested(), node.mutable_used()})
    tidy(*amounts);
  if (node.mode().size() > kLongestName) node.clear_mode();
  if (node.available_bytes() != in_range(node.available_bytes())) node.clear_available_bytes();
  if (!is_within(node.memory_stall_percent(), 100)) node.clear_memory_stall_percent();
  node.set_interval_seconds(std::min(node.interval_seconds(), 3600U));
}

bool has_impossible_name(const v1::PodUsage& pod) {
  const auto is_bad = [](const std::string& name) { return name.empty() || name.size() > kLongestName; };
  return is_bad(pod.uid()) || is_bad(pod.namespace_name()) || is_bad(pod.name()) ||
         pod.workload().size() > kLongestName ||
         std::ranges::any_of(pod.containers(), is_bad, &v1::ContainerUsage::name);
}

// A CronJob names each Job after the minute it was due, which tells its owner when both are long gone.
std::string without_run(const std::string& workload, std::int64_t unix_seconds) {
  const std::size_t dash = workload.rfind('-');
  std::int32_t minute = 0;
  const bool is_run = workload.starts_with("Job/") && dash != std::string::npos &&
                      absl::SimpleAtoi(workload.substr(dash + 1), &minute) &&
                      std::abs(std::int64_t{minute} * 60 - unix_seconds) < kYearSeconds;
  return is_run ? "Cron" + workload.substr(0, dash) : workload;
}

}  // namespace

bool Ration::take(Bytes size, Time now) {
  const auto time_to_refill = [](Bytes amount) {
    return std::chrono::duration_cast<Duration>(1s * (amount / kEachSecond));
  };
  const Time full_at = std::max(full_at_, now) + time_to_refill(std::max(size, kLeastCost));
  if (full_at - now > time_to_refill(kBurst)) return false;
  full_at_ = full_at;
  return true;
}

void tidy(v1::Summary& summary, const decltype(Fleet::Hooks::workload_of)& workload_of, WallTime now) {
  const std::int64_t latest = now.time_since_epoch() / 1s;
  if (summary.unix_seconds() > latest || summary.unix_seconds() < latest - kYearSeconds)
    summary.set_unix_seconds(latest);
  if (summary.has_node()) tidy(*summary.mutable_node());
  auto& pods = *summary.mutable_pods();
  pods.erase(std::remove_if(pods.begin(), pods.end(), has_impossible_name), pods.end());
  for (v1::PodUsage& pod : pods) {
    const std::string workload =
        without_run(workload_of ? workload_of(pod.namespace_name(), pod.workload()) : pod.workload(),
                    summary.unix_seconds());
    pod.set_workload(workload.empty() ? "Pod/" + pod.name() : workload);
    for (v1::ContainerUsage& usage : *pod.mutable_containers()) tidy(usage);
  }
}

}  // namespace plimsoll::aggregator
