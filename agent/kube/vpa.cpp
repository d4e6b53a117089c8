#include "agent/kube/vpa.h"

#include <algorithm>

#include "agent/kube/yaml.h"
#include "agent/model/quantity.h"
#include "agent/model/text.h"

namespace plimsoll::kube {
namespace {

constexpr std::size_t kMostContainers = 100;

// A container's own policy wins, and is not merged with the one for "*".
YAML::Node policy_for(const YAML::Node& vpa, const std::string& container) {
  for (const std::string& name : {container, std::string("*")}) {
    for (const YAML::Node& policy : descend(vpa, {"spec", "resourcePolicy", "containerPolicies"})) {
      if (text_at(policy, {"containerName"}) == name) return policy;
    }
  }
  return {};
}

template <class AmountType>
Result<std::optional<AmountType>> controlled_target(const YAML::Node& entry, const YAML::Node& policy,
                                                    const char* resource,
                                                    Result<AmountType> (*parse)(std::string_view)) {
  const YAML::Node controlled = descend(policy, {"controlledResources"});
  const auto names_it = [resource](const YAML::Node& name) { return text_at(name, {}) == resource; };
  const std::string text = text_at(entry, {"target", resource});
  if (text.empty() ||
      (controlled.IsSequence() && std::none_of(controlled.begin(), controlled.end(), names_it))) {
    return std::nullopt;
  }
  const auto amount = parse(text);
  if (!amount.ok())
    return within(fmt::format("line {}: target.{}", entry.Mark().line + 1, resource), amount.status());
  return *amount;
}

Status read_object(const YAML::Node& vpa, std::vector<resize::Recommendation>& found) {
  if (text_at(vpa, {"kind"}) != "VerticalPodAutoscaler") return absl::OkStatus();
  resize::Recommendation& recommendation = found.emplace_back(resize::Recommendation{
      .namespace_name = text_at(vpa, {"metadata", "namespace"}),
      .name = text_at(vpa, {"metadata", "name"}),
      .workload =
          text_at(vpa, {"spec", "targetRef", "kind"}) + "/" + text_at(vpa, {"spec", "targetRef", "name"})});
  const YAML::Node entries = descend(vpa, {"status", "recommendation", "containerRecommendations"});
  if (entries.size() > kMostContainers)
    return invalid("a VPA may have at most {} containers", kMostContainers);
  for (const YAML::Node& entry : entries) {
    const std::string container = text_at(entry, {"containerName"});
    const YAML::Node policy = policy_for(vpa, container);
    if (text_at(policy, {"mode"}) == "Off") continue;
    resize::Target& target = recommendation.containers[container];
    target.requests_only = text_at(policy, {"controlledValues"}) == "RequestsOnly";
    ASSIGN_OR_RETURN(target.cpu, controlled_target(entry, policy, "cpu", parse_millicores));
    ASSIGN_OR_RETURN(target.memory, controlled_target(entry, policy, "memory", parse_bytes));
  }
  return absl::OkStatus();
}

}  // namespace

Result<std::vector<resize::Recommendation>> load_recommendations(const std::filesystem::path& path) {
  std::vector<resize::Recommendation> found;
  RETURN_IF_ERROR(read_yaml_documents(path, [&found](const YAML::Node& document) {
    for (const YAML::Node& item : descend(document, {"items"})) RETURN_IF_ERROR(read_object(item, found));
    return read_object(document, found);
  }));
  if (found.empty())
    return invalid(
        "{}: expected the output of `kubectl get vpa -o yaml`, but it has no VerticalPodAutoscaler",
        path.string());
  return found;
}

}  // namespace plimsoll::kube
