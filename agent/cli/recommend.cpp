#include "agent/cli/recommend.h"

#include <cstring>

#include "agent/cli/usage_file.h"
#include "agent/model/quantity.h"

namespace plimsoll::cli {
namespace {

template <class AmountType>
Status override_floor(const char* flag, const std::string& text,
                      Result<AmountType> (*parse)(std::string_view), AmountType& floor) {
  if (text.empty()) return {};
  const Result<AmountType> given = parse(text);
  if (!given.ok()) return within(flag, given.status());
  floor = *given;
  return {};
}

std::string row_of(WallTime time, const recommend::Advice& advice) {
  const auto microseconds = std::chrono::floor<std::chrono::microseconds>(time.time_since_epoch()).count();
  return fmt::format("{},{},{}\n", static_cast<double>(microseconds) / 1e6,
                     advice.cpu ? fmt::to_string(advice.cpu->target.real() / 1000) : "",
                     advice.memory ? fmt::to_string(advice.memory->target.count) : "");
}

}  // namespace

Status print_targets(const RecommendOptions& options, std::FILE* out) {
  const auto method = recommend::parse_method(options.estimator);
  if (!method.ok()) return within("--estimator", method.status());
  recommend::Floors floors = recommend::default_floors(*method);
  RETURN_IF_ERROR(override_floor("--min-cpu", options.min_cpu, parse_millicores, floors.cpu));
  RETURN_IF_ERROR(override_floor("--min-memory", options.min_memory, parse_bytes, floors.memory));
  ASSIGN_OR_RETURN(const auto samples, read_usage_file(options.file));

  const auto pace = options.steady ? recommend::Pace::kSteady : recommend::Pace::kFollowing;
  recommend::Estimator estimator(*method);
  std::fputs("timestamp,cpu_target,memory_target\n", out);
  for (auto sample = samples.begin(); sample != samples.end(); ++sample) {
    estimator.add(*sample);
    // Rows that share a time are replicas.
    if (sample + 1 != samples.end() && sample[1].time == sample->time) continue;
    std::fputs(row_of(sample->time, estimator.advice(floors, pace)).c_str(), out);
  }
  if (std::fflush(out) != 0 || std::ferror(out) != 0)
    return absl::UnavailableError(fmt::format("cannot write the targets: {}", std::strerror(errno)));
  return {};
}

}  // namespace plimsoll::cli
