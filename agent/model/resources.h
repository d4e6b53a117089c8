#pragma once

#include <map>
#include <optional>
#include <string>

#include "agent/model/units.h"

namespace plimsoll {

// The request and the limit for one resource. Either may be unset.
template <class AmountType>
struct Allowance {
  std::optional<AmountType> request;
  std::optional<AmountType> limit;

  bool operator==(const Allowance&) const = default;
  // The same, with whatever `newer` sets.
  Allowance overlaid(const Allowance& newer) const {
    return {newer.request ? newer.request : request, newer.limit ? newer.limit : limit};
  }
  // What is set here and differs from `older`.
  Allowance changed_from(const Allowance& older) const {
    return {request != older.request ? request : std::nullopt, limit != older.limit ? limit : std::nullopt};
  }
};

struct Resources {
  Allowance<Millicores> cpu;
  Allowance<Bytes> memory;

  bool operator==(const Resources&) const = default;
  bool empty() const { return *this == Resources{}; }
  Resources overlaid(const Resources& newer) const {
    return {cpu.overlaid(newer.cpu), memory.overlaid(newer.memory)};
  }
  Resources changed_from(const Resources& older) const {
    return {cpu.changed_from(older.cpu), memory.changed_from(older.memory)};
  }
};

// Calls `visit(name, member)` for CPU and for memory, so that a rule is written once for both.
template <class Visitor>
void for_each_resource(Visitor visit) {
  visit("cpu", &Resources::cpu);
  visit("memory", &Resources::memory);
}

// By container name.
using ResourcesByContainer = std::map<std::string, Resources>;

}  // namespace plimsoll
