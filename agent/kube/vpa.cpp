#include "agent/kube/vpa.h"

#include "agent/kube/vpa_object.h"
#include "agent/kube/yaml.h"
#include "agent/model/quantity.h"
#include "agent/model/text.h"

namespace plimsoll::kube {
namespace {

// Only what says which values are controlled. A file's targets are taken to be capped already.
std::map<std::string, ContainerPolicy> read_policies(const YAML::Node& vpa) {
  std::map<std::string, ContainerPolicy> policies;
  for (const YAML::Node& entry : descend(vpa, {"spec", "resourcePolicy", "containerPolicies"})) {
    ContainerPolicy policy{.off = text_at(entry, {"mode"}) == "Off",
                           .requests_only = text_at(entry, {"controlledValues"}) == "RequestsOnly"};
    if (const YAML::Node names = descend(entry, {"controlledResources"}); names.IsSequence()) {
      policy.resources.clear();
      for (const YAML::Node& name : names) policy.resources.insert(text_at(name, {}));
    }
    policies.try_emplace(text_at(entry, {"containerName"}), policy);
  }
  return policies;
}

template <class AmountType>
Result<std::optional<AmountType>> read_target(const YAML::Node& entry, const char* resource,
                                              Result<AmountType> (*parse)(std::string_view)) {
  const std::string text = text_at(entry, {"target", resource});
  if (text.empty()) return std::nullopt;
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
  if (entries.size() > Vpa::kMostContainers)
    return invalid("a VPA may have at most {} containers", Vpa::kMostContainers);
  const Vpa policies{.policies = read_policies(vpa)};
  for (const YAML::Node& entry : entries) {
    const std::string container = text_at(entry, {"containerName"});
    const ContainerPolicy& policy = policies.policy_for(container);
    if (policy.off) continue;
    Amounts amounts;
    ASSIGN_OR_RETURN(amounts.cpu, read_target(entry, "cpu", parse_millicores));
    ASSIGN_OR_RETURN(amounts.memory, read_target(entry, "memory", parse_bytes));
    amounts = policy.controlled(amounts);
    recommendation.containers[container] = {amounts.cpu, amounts.memory, policy.requests_only};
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
