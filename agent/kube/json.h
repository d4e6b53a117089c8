#pragma once

// Reading Kubernetes objects, whose fields may be absent. A field of the wrong type throws a JSON error.

#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "agent/model/amounts.h"
#include "agent/model/quantity.h"

namespace plimsoll::kube {

// The value at the end of `keys`, or null, which reads as an empty list or map.
inline const nlohmann::json& at(const nlohmann::json& object, std::initializer_list<const char*> keys) {
  static const nlohmann::json kNull;
  const nlohmann::json* current = &object;
  for (const char* key : keys) {
    const auto found = current->find(key);
    if (found == current->end()) return kNull;
    current = &*found;
  }
  return *current;
}

inline std::string text_at(const nlohmann::json& object, std::initializer_list<const char*> keys) {
  const nlohmann::json& value = at(object, keys);
  return value.is_null() ? "" : value.get<std::string>();
}

// Within 0 and 2^30, so that it can be added up or read as seconds.
inline std::optional<int> count_at(const nlohmann::json& object, std::initializer_list<const char*> keys) {
  const nlohmann::json& value = at(object, keys);
  if (!value.is_number()) return std::nullopt;
  return static_cast<int>(std::clamp(value.get<double>(), 0.0, 0x1p30));
}

// The epoch if it is absent.
inline WallTime time_at(const nlohmann::json& object, std::initializer_list<const char*> keys) {
  return parse_time(text_at(object, keys)).value_or(WallTime{});
}

// A custom resource may hold a quantity as a plain number.
template <class AmountType>
std::optional<AmountType> amount(const nlohmann::json& value, Result<AmountType> (*parse)(std::string_view)) {
  if (value.is_null()) return std::nullopt;
  const auto parsed = parse(value.is_number() ? value.dump() : value.get<std::string>());
  return parsed.ok() ? std::optional(*parsed) : std::nullopt;
}

inline Amounts parse_amounts(const nlohmann::json& list) {
  return {amount(at(list, {"cpu"}), parse_millicores), amount(at(list, {"memory"}), parse_bytes)};
}

inline Resources parse_resources(const nlohmann::json& resources) {
  const Amounts requests = parse_amounts(at(resources, {"requests"}));
  const Amounts limits = parse_amounts(at(resources, {"limits"}));
  Resources parsed;
  for_each_amount([&](const char*, auto one, auto resource) {
    (parsed.*resource).request = requests.*one;
    // A limit of zero limits nothing.
    if (limits.*one && (limits.*one)->count > 0) (parsed.*resource).limit = limits.*one;
  });
  return parsed;
}

inline Status senseless_reply(const nlohmann::json::exception& error) {
  return absl::DataLossError(fmt::format("the API server's reply makes no sense: {}", error.what()));
}

// What `parse` makes of a reply.
template <class Parser>
auto decode(const Result<std::string>& body, Parser parse) -> Result<decltype(parse(nlohmann::json()))> {
  if (!body.ok()) return body.status();
  try {
    return parse(nlohmann::json::parse(*body));
  } catch (const nlohmann::json::exception& error) {
    return senseless_reply(error);
  }
}

// Users' text may be cut in the middle of a character.
inline std::string encode(const nlohmann::json& object) {
  return object.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace plimsoll::kube
