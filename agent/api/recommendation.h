#pragma once

// A recommendation, to and from its message.

#include <algorithm>

#include "agent/api/amounts.h"
#include "agent/model/text.h"
#include "agent/resize/recommendation.h"

namespace plimsoll::api {

// A message can hold amounts that the model cannot.
template <class AmountType>
std::optional<AmountType> bounded(std::optional<AmountType> amount) {
  if (amount)
    amount->count =
        std::clamp<std::int64_t>(amount->count, 0, static_cast<std::int64_t>(AmountType::kLargest));
  return amount;
}

inline v1::Recommendation to_message(const resize::Recommendation& recommendation) {
  v1::Recommendation message;
  message.set_namespace_name(printable(recommendation.namespace_name));
  message.set_name(printable(recommendation.name));
  message.set_workload(printable(recommendation.workload));
  for (const auto& [name, target] : recommendation.containers) {
    v1::ContainerTarget& container = (*message.mutable_containers())[printable(name)];
    set_amounts(*container.mutable_target(), target.cpu, target.memory);
    container.set_requests_only(target.requests_only);
  }
  return message;
}

inline resize::Recommendation from_message(const v1::Recommendation& message) {
  resize::Recommendation recommendation{message.namespace_name(), message.name(), message.workload()};
  for (const auto& [name, target] : message.containers())
    recommendation.containers[name] = {bounded(cpu_of(target.target())), bounded(memory_of(target.target())),
                                       target.requests_only()};
  return recommendation;
}

}  // namespace plimsoll::api
