#pragma once

// How high a pod's owner lets a limit go. Nothing means that the pod has not opted in, or that the container
// has no such limit.

#include <optional>

#include "agent/model/result.h"
#include "agent/resize/history.h"

namespace plimsoll::resize {

Result<std::optional<Bytes>> rescue_ceiling(const Pod& pod, const History& history);

// A CPU limit that a recommendation lowered may always go back to where its owner had it.
Result<std::optional<Millicores>> cpu_ceiling(const Pod& pod, const History& history);

// A wish for a new limit. In a Guaranteed pod the request moves with it.
template <class AmountType>
Allowance<AmountType> limit_moved_to(AmountType limit, const Pod& pod) {
  return {.request = pod.qos == Qos::kGuaranteed ? std::optional(limit) : std::nullopt, .limit = limit};
}

}  // namespace plimsoll::resize
