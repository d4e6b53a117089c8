#include "agent/aggregator/prometheus/queries.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>

#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "agent/model/text.h"

namespace plimsoll::aggregator::prometheus {
namespace {

// Generated names and template hashes have no vowels, which keeps "web" apart from "web-admin".
constexpr std::string_view kRandom = "[bcdfghjklmnpqrstvwxz2456789]";
// Kubernetes cuts what comes before the five random characters to this.
constexpr std::size_t kLongestStem = 58;

std::string literally(std::string_view text) {
  std::string pattern;
  for (const char c : text) {
    if (absl::ascii_ispunct(c) && c != '-') pattern += '\\';
    pattern += c;
  }
  return pattern;
}

// PromQL reads JSON's strings.
std::string quoted(const std::string& text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

template <class Visitor>
Status each_value(const std::string& body, Visitor visit) {
  try {
    const auto reply = nlohmann::json::parse(body);
    for (const auto& series : reply.at("data").at("result")) {
      for (const auto& pair : series.at("values")) {
        const auto seconds = pair.at(0).get<double>();
        double value = 0;
        if (seconds > 0 && seconds < 8e9 && absl::SimpleAtod(pair.at(1).get<std::string>(), &value) &&
            std::isfinite(value) && value >= 0)
          visit(WallTime(std::chrono::seconds(std::llround(seconds))), value);
      }
    }
    return absl::OkStatus();
  } catch (const nlohmann::json::exception&) {
    return absl::UnavailableError("this is not an answer of Prometheus: " + in_quotes(body));
  }
}

}  // namespace

std::string pod_pattern(std::string_view workload) {
  const std::string_view kind = workload.substr(0, workload.find('/'));
  const std::string_view name = workload.substr(std::min(kind.size() + 1, workload.size()));
  if (kind == "Pod") return literally(name);
  if (kind == "StatefulSet") return literally(name) + "-[0-9]+";
  if (name.size() >= kLongestStem)
    return fmt::format("{}{}{{5}}", literally(name.substr(0, kLongestStem)), kRandom);

  const std::string direct = fmt::format("{}{{5}}", kRandom);
  const std::string middle = kind == "CronJob" ? "[0-9]" : std::string(kRandom);
  std::string nested = fmt::format("{}{{6,10}}-{}", middle, direct);
  if (const std::size_t room = kLongestStem - name.size() - 1; room <= 10)
    nested += fmt::format("|{}{{{}}}{}", middle, room, direct);
  if (kind == "Deployment" || kind == "CronJob") return fmt::format("{}-({})", literally(name), nested);
  if (kind == "DaemonSet" || kind == "ReplicaSet" || kind == "ReplicationController" || kind == "Job")
    return fmt::format("{}-{}", literally(name), direct);
  return fmt::format("{}-({}|{}|[0-9]+)", literally(name), nested, direct);
}

PerSignal<std::string> queries_for(const Key& key, std::string_view selector) {
  const std::string range =
      fmt::format("{{namespace={},pod=~{},container={},{}}}[{}s]", quoted(key.namespace_name),
                  quoted(pod_pattern(key.workload)), quoted(key.container), selector, kStep.count());
  return {.cpu = fmt::format("max(rate(container_cpu_usage_seconds_total{}))", range),
          .throttled = fmt::format("max(rate(container_cpu_cfs_throttled_periods_total{0}) / "
                                   "(rate(container_cpu_cfs_periods_total{0}) > 0))",
                                   range),
          .memory = fmt::format("max(max_over_time(container_memory_working_set_bytes{}))", range)};
}

Result<std::vector<recommend::Sample>> samples_in(const PerSignal<std::string>& replies) {
  std::map<WallTime, recommend::Sample> by_time;
  RETURN_IF_ERROR(
      each_value(replies.cpu, [&](WallTime time, double cores) { by_time[time].cpu_cores = cores; }));
  RETURN_IF_ERROR(each_value(
      replies.memory, [&](WallTime time, double bytes) { by_time[time].memory_peak = Bytes{1} * bytes; }));
  RETURN_IF_ERROR(each_value(replies.throttled, [&](WallTime time, double share) {
    if (by_time.contains(time)) by_time[time].throttled = std::min(share, 1.0);
  }));
  std::vector<recommend::Sample> samples;
  for (auto& [time, sample] : by_time) {
    sample.time = time;
    samples.push_back(sample);
  }
  return samples;
}

}  // namespace plimsoll::aggregator::prometheus
