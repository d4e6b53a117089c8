#include "agent/kube/vpa.h"

#include <algorithm>

#include "agent/kube/vpa_object.h"
#include "agent/kube/yaml.h"
#include "agent/model/quantity.h"
#include "agent/model/text.h"

namespace plimsoll::kube {
namespace {

constexpr std::string_view kKind = "VerticalPodAutoscaler";

// The map at `key`. No API server has checked this file, and a misspelt key would silently lift a policy.
const Yaml& part(const Yaml& parent, std::string_view key, Yaml::Keys known) {
  const Yaml& found = parent.at({key});
  found.refuse_misspellings(known);
  return found;
}

const std::string& choice(const Yaml& value, Yaml::Keys choices) {
  if (!value.is_null() && !std::ranges::contains(choices, value.text()))
    value.refuse(fmt::format("expected {}, not {}", fmt::join(choices, " or "), in_quotes(value.text())));
  return value.text();
}

const std::vector<Yaml>& containers_in(const Yaml& parent, std::string_view key, Yaml::Keys known) {
  const std::vector<Yaml>& entries = parent.at({key}).items();
  if (entries.size() > Vpa::kMostContainers)
    parent.refuse(fmt::format("a VPA may have at most {} containers", Vpa::kMostContainers));
  for (const Yaml& entry : entries) {
    entry.refuse_misspellings(known);
    if (entry.at({"containerName"}).text().empty()) entry.refuse("expected a containerName");
  }
  return entries;
}

// Only what says which values are controlled. A file's targets are taken to be capped already.
std::map<std::string, ContainerPolicy> read_policies(const Yaml& spec) {
  std::map<std::string, ContainerPolicy> policies;
  for (const Yaml& entry :
       containers_in(part(spec, "resourcePolicy", {"containerPolicies"}), "containerPolicies",
                     {"containerName", "mode", "controlledValues", "controlledResources", "minAllowed",
                      "maxAllowed"})) {
    ContainerPolicy policy{.off = choice(entry.at({"mode"}), {"Auto", "Off"}) == "Off",
                           .requests_only = choice(entry.at({"controlledValues"}),
                                                   {"RequestsAndLimits", "RequestsOnly"}) == "RequestsOnly"};
    if (const Yaml& names = entry.at({"controlledResources"}); !names.is_null()) {
      policy.resources.clear();
      for (const Yaml& name : names.items()) policy.resources.insert(choice(name, {"cpu", "memory"}));
    }
    policies.try_emplace(entry.at({"containerName"}).text(), policy);
  }
  return policies;
}

template <class AmountType>
std::optional<AmountType> read_amount(const Yaml& value, Result<AmountType> (*parse)(std::string_view)) {
  if (value.text().empty()) return std::nullopt;
  const auto amount = parse(value.text());
  if (!amount.ok()) value.refuse(message_of(within("target." + value.key, amount.status())));
  return *amount;
}

resize::Recommendation read_vpa(const Yaml& vpa) {
  vpa.refuse_misspellings({"metadata", "spec", "status"});
  const Yaml& metadata = part(vpa, "metadata", {"name", "namespace"});
  const Yaml& spec = part(vpa, "spec", {"targetRef", "resourcePolicy", "updatePolicy"});
  const Yaml& workload = part(spec, "targetRef", {"kind", "name"});
  resize::Recommendation recommendation{
      .namespace_name = metadata.at({"namespace"}).text(),
      .name = metadata.at({"name"}).text(),
      .workload = workload.at({"kind"}).text() + "/" + workload.at({"name"}).text()};
  const Vpa policies{.policies = read_policies(spec)};
  const Yaml& status = part(vpa, "status", {"recommendation"});
  for (const Yaml& entry : containers_in(part(status, "recommendation", {"containerRecommendations"}),
                                         "containerRecommendations", {"containerName", "target"})) {
    const std::string& container = entry.at({"containerName"}).text();
    const ContainerPolicy& policy = policies.policy_for(container);
    if (policy.off) continue;
    const Yaml& target = part(entry, "target", {"cpu", "memory"});
    const Amounts amounts = policy.controlled(
        {read_amount(target.at({"cpu"}), parse_millicores), read_amount(target.at({"memory"}), parse_bytes)});
    if (recommendation.containers.contains(container))
      entry.refuse(fmt::format("the container {} has two recommendations", in_quotes(container)));
    recommendation.containers[container] = {amounts.cpu, amounts.memory, policy.requests_only};
  }
  return recommendation;
}

// From an object, a List, or a bare list such as `jq .items` prints.
void collect(const Yaml& value, std::vector<resize::Recommendation>& found) {
  if (value.kind == Yaml::Kind::kList) {
    for (const Yaml& item : value.items()) collect(item, found);
  } else if (value.kind == Yaml::Kind::kMap) {
    value.refuse_misspellings({"kind", "items"});
    if (value.at({"kind"}).text() == kKind) found.push_back(read_vpa(value));
    collect(value.at({"items"}), found);
  }
}

}  // namespace

Result<std::vector<resize::Recommendation>> load_recommendations(const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(const std::vector<Yaml> documents, load_yaml_documents(path));
  std::vector<resize::Recommendation> found;
  RETURN_IF_ERROR(naming_the_file(path, [&] {
    for (const Yaml& document : documents) collect(document, found);
    if (!found.empty()) return absl::OkStatus();
    return invalid("expected the output of `kubectl get vpa -o yaml`, but it has no {}", kKind);
  }));
  return found;
}

}  // namespace plimsoll::kube
