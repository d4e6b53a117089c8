#pragma once

#include <map>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "agent/model/result.h"

namespace plimsoll::kube {

using Labels = std::map<std::string, std::string>;

// A Kubernetes label selector. An empty one matches everything.
class Selector {
 public:
  static constexpr std::size_t kLongestText = 64 << 10;

  // Such as "app=web,tier in (a,b),!canary,rank>3".
  static Result<Selector> parse(std::string_view text);
  // From matchLabels and matchExpressions. It throws a JSON error for an object of the wrong shape.
  static Result<Selector> from_object(const nlohmann::json& object);

  bool matches(const Labels& labels) const;
  bool empty() const { return requirements_.empty(); }
  bool operator==(const Selector&) const = default;

 private:
  enum class Test { kIn, kNotIn, kExists, kAbsent, kGreater, kLess };

  struct Requirement {
    std::string key;
    Test test = Test::kExists;
    std::vector<std::string> values;

    bool operator==(const Requirement&) const = default;
  };

  Status add(Requirement requirement);
  Status add_from_text(std::string_view& rest);

  std::vector<Requirement> requirements_;
};

}  // namespace plimsoll::kube
