#pragma once

// A pod's requests for every resource, from JSON, as the scheduler adds them up.

#include <nlohmann/json_fwd.hpp>

#include "agent/drain/cluster.h"

namespace plimsoll::drain {

Requests parse_requests(const nlohmann::json& list);

// What a new pod with this spec needs.
Requests requested_by(const nlohmann::json& spec);

// During a resize, a container counts at the larger of its two sizes, unless the new one is infeasible.
Requests held_by(const nlohmann::json& pod, bool infeasible);

// A successor gets the size that is `written` in its template, unless admission gives it one like the pod's.
void allow_for_template(const nlohmann::json& spec, const nlohmann::json& written, Needs& needs);

}  // namespace plimsoll::drain
