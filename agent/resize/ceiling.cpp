#include "agent/resize/ceiling.h"

#include "agent/model/quantity.h"
#include "agent/model/text.h"
#include "agent/resize/refusal.h"

namespace plimsoll::resize {
namespace {

template <class AmountType>
Result<std::optional<AmountType>> annotated_ceiling(const Pod& pod, const char* key,
                                                    std::optional<AmountType> resting_limit,
                                                    Result<AmountType> (*parse)(std::string_view)) {
  const auto text = pod.annotated(key);
  if (!text || !resting_limit) return std::nullopt;
  if (text->ends_with('x')) {
    const auto factor = parse_decimal(std::string_view(*text).substr(0, text->size() - 1));
    if (factor.ok() && *factor >= 1) return *resting_limit * *factor;
  } else if (const auto quantity = parse(*text); quantity.ok()) {
    return *quantity;
  }
  return refuse(reason::kInvalid, "{}: expected a quantity, or a factor of at least 1 such as 2x, not {}",
                key, in_quotes(*text));
}

}  // namespace

Result<std::optional<Bytes>> rescue_ceiling(const Pod& pod, const History& history) {
  return annotated_ceiling(pod, annotation::kRescueCeiling, history.resting.memory.limit, parse_bytes);
}

Result<std::optional<Millicores>> cpu_ceiling(const Pod& pod, const History& history) {
  if (!pod.annotated(annotation::kCpuCeiling) && history.original.cpu.limit > history.resting.cpu.limit) {
    return history.original.cpu.limit;
  }
  return annotated_ceiling(pod, annotation::kCpuCeiling, history.resting.cpu.limit, parse_millicores);
}

}  // namespace plimsoll::resize
