#pragma once

// A VerticalPodAutoscaler of autoscaling.k8s.io/v1, as plain values.

#include <map>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "agent/model/amounts.h"

namespace plimsoll::kube {

enum class UpdateMode { kOff, kInitial, kRecreate, kAuto, kInPlaceOrRecreate, kInPlace };

std::string_view name_of(UpdateMode mode);

struct CpuBoost {
  int factor = 1;
  Millicores extra;
  // From when the pod is ready.
  Duration duration{};

  bool operator==(const CpuBoost&) const = default;
};

struct ContainerPolicy {
  bool off = false;
  bool requests_only = false;
  std::set<std::string> resources = {"cpu", "memory"};
  Amounts least;
  Amounts most;
  std::optional<CpuBoost> boost;

  bool operator==(const ContainerPolicy&) const = default;
  // Without the resources that the policy leaves alone.
  Amounts controlled(Amounts amounts) const;
  // The same, and within minAllowed and maxAllowed.
  Amounts allowed(Amounts amounts) const;
};

struct EvictionRequirement {
  std::set<std::string> resources;
  bool target_higher = false;

  bool operator==(const EvictionRequirement&) const = default;
};

struct ContainerRecommendation {
  Amounts target;
  Amounts lower;
  Amounts upper;
  Amounts uncapped;

  bool operator==(const ContainerRecommendation&) const = default;
};

struct Condition {
  bool holds = true;
  std::string message;
  WallTime since;

  bool operator==(const Condition&) const = default;
};

struct VpaStatus {
  std::map<std::string, ContainerRecommendation> containers;
  // By type.
  std::map<std::string, Condition> conditions;

  bool operator==(const VpaStatus&) const = default;
};

struct Vpa {
  static constexpr std::size_t kMostContainers = 100;

  std::string namespace_name;
  std::string name;
  std::string uid;
  WallTime created;
  int generation = 0;
  // The annotation plimsoll.io/apply.
  std::optional<bool> apply;
  // Empty for the default one.
  std::string recommender;

  std::string target_api_version;
  // KIND/NAME.
  std::string target;
  UpdateMode mode = UpdateMode::kRecreate;
  std::optional<int> min_replicas;
  Duration quick_oom = 10min;
  std::vector<EvictionRequirement> requirements;
  // By container, or "*".
  std::map<std::string, ContainerPolicy> policies;
  std::optional<CpuBoost> boost;
  // If not empty, why it must not be acted on.
  std::string problem;

  VpaStatus status;
  // When somebody other than Plimsoll last wrote the recommendation.
  WallTime written_by_another;

  bool operator==(const Vpa&) const = default;
  const ContainerPolicy& policy_for(const std::string& container) const;
};

// The API server may have let anything in, so what makes no sense becomes the VPA's `problem`.
Vpa parse_vpa(const nlohmann::json& object);

// A merge patch for the status subresource.
std::string status_patch(const Vpa& vpa, const VpaStatus& status);

}  // namespace plimsoll::kube
