#pragma once

// From the API server's JSON to what is kept of it. Each gives nothing for an object that is of no interest,
// and throws a JSON error for one of the wrong shape.

#include <nlohmann/json_fwd.hpp>

#include "agent/aggregator/cluster/state.h"

namespace plimsoll::aggregator::cluster {

// The object needs no name, so this reads a pod that is being admitted too.
Blueprint parse_blueprint(const nlohmann::json& pod);
std::optional<PodState> parse_pod_state(const nlohmann::json& pod);
std::optional<Controller> parse_controller(const nlohmann::json& controller);
std::optional<Scaler> parse_hpa(const nlohmann::json& hpa);
std::optional<Scaler> parse_scaled_object(const nlohmann::json& scaled_object);
std::optional<std::vector<Bounds>> parse_limit_range(const nlohmann::json& limit_range);
std::optional<NodeState> parse_node_state(const nlohmann::json& node);
std::optional<bool> parse_goldilocks(const nlohmann::json& space);
std::optional<Rival> parse_rival_pod(const nlohmann::json& pod);
std::optional<Rival> parse_rival_lease(const nlohmann::json& lease);

}  // namespace plimsoll::aggregator::cluster
