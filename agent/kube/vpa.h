#pragma once

#include <filesystem>
#include <vector>

#include "agent/model/result.h"
#include "agent/resize/recommendation.h"

namespace plimsoll::kube {

// The VerticalPodAutoscalers in a file of YAML or JSON: one object, a List, or several documents. Each target
// is cut down to what the VPA's container policy controls.
Result<std::vector<resize::Recommendation>> load_recommendations(const std::filesystem::path& path);

}  // namespace plimsoll::kube
