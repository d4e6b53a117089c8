#pragma once

// A pod's rules of placement, from JSON.

#include <nlohmann/json_fwd.hpp>

#include "agent/drain/cluster.h"

namespace plimsoll::drain {

inline constexpr const char* kRequired = "requiredDuringSchedulingIgnoredDuringExecution";

// Absent for one that is null or invalid, which Kubernetes takes to match nothing.
std::optional<kube::Selector> parse_selector(const nlohmann::json& object);
// `kind` is "podAffinity" or "podAntiAffinity".
std::vector<PodTerm> parse_pod_terms(const nlohmann::json& pod, const char* kind);
NodeRule parse_node_rule(std::string subject, const nlohmann::json& node_selector);
Spread parse_spread(const nlohmann::json& constraint, const nlohmann::json& pod);
std::vector<HostPort> parse_ports(const nlohmann::json& spec);

}  // namespace plimsoll::drain
