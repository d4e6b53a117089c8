#pragma once

#include "agent/model/resources.h"

namespace plimsoll {

// At most one amount of each resource.
struct Amounts {
  std::optional<Millicores> cpu;
  std::optional<Bytes> memory;

  bool operator==(const Amounts&) const = default;
};

// Calls `visit(name, member of Amounts, member of Resources)` for CPU and for memory.
template <class Visitor>
void for_each_amount(Visitor visit) {
  visit("cpu", &Amounts::cpu, &Resources::cpu);
  visit("memory", &Amounts::memory, &Resources::memory);
}

}  // namespace plimsoll
