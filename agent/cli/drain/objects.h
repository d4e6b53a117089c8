#pragma once

// Kubernetes objects, from JSON to a drain's values. Each throws a JSON error for an object of the wrong
// shape.

#include <nlohmann/json_fwd.hpp>
#include <span>

#include "agent/drain/cluster.h"

namespace plimsoll::drain {

Node parse_node(const nlohmann::json& node);
Budget parse_budget(const nlohmann::json& budget);
// The fewest volumes that any driver of a CSINode can attach.
std::optional<int> parse_volume_limit(const nlohmann::json& csi_node);

// Without its node and its needs.
Pod parse_pod(const nlohmann::json& pod);
// Those that the pod itself shows.
Needs parse_needs(const nlohmann::json& pod);

// Adds what the pod's built-in controller says of its successor.
void note_controller(const nlohmann::json& controller, const nlohmann::json& pod, Needs& needs);
// Allows for the size that a VPA of its workload advises. `vpas` are all that there are.
void note_vpas(std::span<const nlohmann::json> vpas, const nlohmann::json& controller,
               const nlohmann::json& pod, Needs& needs);
// Adds where the PersistentVolume of one of its claims can be used.
void note_volume(const nlohmann::json& volume, const std::string& claim, Needs& needs);

// Where the pod's controller is read. Empty unless it is of a built-in kind.
std::string controller_path(const nlohmann::json& pod);

}  // namespace plimsoll::drain
