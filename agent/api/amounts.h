#pragma once

// The model's amounts, to and from messages.

#include "agent/api/node.pb.h"
#include "agent/model/resources.h"

namespace plimsoll::api {

inline void set_amounts(v1::Amounts& amounts, std::optional<Millicores> cpu, std::optional<Bytes> memory) {
  if (cpu) amounts.set_cpu_millicores(cpu->count);
  if (memory) amounts.set_memory_bytes(memory->count);
}

inline std::optional<Millicores> cpu_of(const v1::Amounts& amounts) {
  return amounts.has_cpu_millicores() ? std::optional(Millicores{amounts.cpu_millicores()}) : std::nullopt;
}

inline std::optional<Bytes> memory_of(const v1::Amounts& amounts) {
  return amounts.has_memory_bytes() ? std::optional(Bytes{amounts.memory_bytes()}) : std::nullopt;
}

inline Resources resources_of(const v1::Amounts& requests, const v1::Amounts& limits) {
  return {{cpu_of(requests), cpu_of(limits)}, {memory_of(requests), memory_of(limits)}};
}

}  // namespace plimsoll::api
