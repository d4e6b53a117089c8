#include "agent/kube/vpa_object.h"

#include <algorithm>
#include <array>

#include "agent/kube/json.h"
#include "agent/model/text.h"

namespace plimsoll::kube {
namespace {

using nlohmann::json;

// Fills in a VPA, and keeps the first problem that it meets.
class Reader {
 public:
  explicit Reader(Vpa& vpa) : vpa_(vpa) {}

  void read_spec(const json& spec) {
    const json& target = at(spec, {"targetRef"});
    vpa_.target_api_version = text_at(target, {"apiVersion"});
    vpa_.target = text_at(target, {"kind"}) + "/" + text_at(target, {"name"});
    if (vpa_.target.starts_with('/') || vpa_.target.ends_with('/'))
      complain("targetRef needs a kind and a name");
    const json& recommenders = at(spec, {"recommenders"});
    if (recommenders.size() > 1) complain("recommenders may have only one entry");
    if (!recommenders.empty()) vpa_.recommender = text_at(recommenders.front(), {"name"});
    if (vpa_.recommender == "default") vpa_.recommender.clear();
    vpa_.boost = boost(spec);
    read_update_policy(at(spec, {"updatePolicy"}));
    for (const json& entry : few(at(spec, {"resourcePolicy", "containerPolicies"})))
      vpa_.policies.try_emplace(text_at(entry, {"containerName"}), policy(entry));
  }

  void read_status(const json& status) {
    for (const json& entry : few(at(status, {"recommendation", "containerRecommendations"}))) {
      vpa_.status.containers[text_at(entry, {"containerName"})] = {
          amounts(entry, "target"), amounts(entry, "lowerBound"), amounts(entry, "upperBound"),
          amounts(entry, "uncappedTarget")};
    }
    for (const json& entry : few(at(status, {"conditions"}))) {
      vpa_.status.conditions[text_at(entry, {"type"})] = {at(entry, {"status"}) == "True",
                                                          text_at(entry, {"message"}),
                                                          time_at(entry, {"lastTransitionTime"})};
    }
  }

  void complain(const std::string& problem) {
    if (vpa_.problem.empty()) vpa_.problem = problem;
  }

 private:
  const json& few(const json& list) {
    if (list.size() <= Vpa::kMostContainers) return list;
    complain(fmt::format("a list may have at most {} entries", Vpa::kMostContainers));
    static const json kNone;
    return kNone;
  }

  Amounts amounts(const json& parent, const char* field) {
    const Amounts parsed = parse_amounts(at(parent, {field}));
    for_each_amount([&](const char* name, auto one, auto) {
      if (!(parsed.*one) && !at(parent, {field, name}).is_null())
        complain(fmt::format("{}.{} is not a quantity of zero or more", field, name));
    });
    return parsed;
  }

  std::optional<CpuBoost> boost(const json& parent) {
    const json& cpu = at(parent, {"startupBoost", "cpu"});
    if (cpu.is_null()) return std::nullopt;
    CpuBoost parsed{.duration = count_at(cpu, {"durationSeconds"}).value_or(0) * 1s};
    const auto factor = count_at(cpu, {"factor"});
    const auto extra = amount(at(cpu, {"quantity"}), parse_millicores);
    if (at(cpu, {"type"}) == "Factor" && factor >= 1) {
      parsed.factor = *factor;
    } else if (at(cpu, {"type"}) == "Quantity" && extra) {
      parsed.extra = *extra;
    } else {
      complain(
          "startupBoost.cpu needs type Factor and a factor of at least 1, or type Quantity and a quantity");
    }
    return parsed;
  }

  ContainerPolicy policy(const json& entry) {
    ContainerPolicy parsed{.off = at(entry, {"mode"}) == "Off",
                           .requests_only = at(entry, {"controlledValues"}) == "RequestsOnly",
                           .least = amounts(entry, "minAllowed"),
                           .most = amounts(entry, "maxAllowed"),
                           .boost = boost(entry)};
    if (const json& names = at(entry, {"controlledResources"}); !names.is_null())
      names.get_to(parsed.resources);
    for_each_amount([&](const char* name, auto one, auto) {
      // Upstream reads a maximum of zero as none.
      if (parsed.most.*one && (parsed.most.*one)->count == 0) (parsed.most.*one).reset();
      if (parsed.most.*one && parsed.least.*one > parsed.most.*one)
        complain(fmt::format("minAllowed.{0} is above maxAllowed.{0}", name));
    });
    return parsed;
  }

  void read_update_policy(const json& policy) {
    const std::string mode = text_at(policy, {"updateMode"});
    for (int index = 0; index <= static_cast<int>(UpdateMode::kInPlace); ++index) {
      if (name_of(static_cast<UpdateMode>(index)) == mode) vpa_.mode = static_cast<UpdateMode>(index);
    }
    if (!mode.empty() && mode != name_of(vpa_.mode))
      complain(fmt::format("{} is no updateMode", in_quotes(mode)));
    vpa_.min_replicas = count_at(policy, {"minReplicas"});
    if (const auto seconds = count_at(policy, {"evictAfterOOMSeconds"})) vpa_.quick_oom = *seconds * 1s;
    for (const json& entry : few(at(policy, {"evictionRequirements"}))) {
      vpa_.requirements.push_back({entry.at("resources").get<std::set<std::string>>(),
                                   at(entry, {"changeRequirement"}) == "TargetHigherThanRequests"});
    }
  }

  Vpa& vpa_;
};

// The API server names a writer after its User-Agent.
WallTime last_write_by_another(const json& metadata) {
  WallTime last;
  for (const json& entry : at(metadata, {"managedFields"})) {
    const json& fields =
        at(entry, {"fieldsV1", "f:status", "f:recommendation", "f:containerRecommendations"});
    if (at(entry, {"manager"}) != "plimsoll" && !fields.is_null())
      last = std::max(last, time_at(entry, {"time"}));
  }
  return last;
}

json resource_list(const Amounts& amounts) {
  json list = json::object();
  for_each_amount([&](const char* name, auto one, auto) {
    if (amounts.*one) list[name] = to_quantity(*(amounts.*one));
  });
  return list;
}

}  // namespace

std::string_view name_of(UpdateMode mode) {
  constexpr std::array kNames = {"Off", "Initial", "Recreate", "Auto", "InPlaceOrRecreate", "InPlace"};
  return kNames[static_cast<std::size_t>(mode)];
}

Amounts ContainerPolicy::controlled(Amounts amounts) const {
  for_each_amount([&](const char* name, auto one, auto) {
    if (off || !resources.contains(name)) (amounts.*one).reset();
  });
  return amounts;
}

Amounts ContainerPolicy::allowed(Amounts amounts) const {
  for_each_amount([&](const char*, auto one, auto) {
    if (!(amounts.*one)) return;
    amounts.*one = std::max(amounts.*one, least.*one);
    if (most.*one) amounts.*one = std::min(amounts.*one, most.*one);
  });
  return controlled(amounts);
}

// A container's own policy wins, and is not merged with the one for "*".
const ContainerPolicy& Vpa::policy_for(const std::string& container) const {
  static const ContainerPolicy kDefault;
  auto found = policies.find(container);
  if (found == policies.end()) found = policies.find("*");
  return found == policies.end() ? kDefault : found->second;
}

Vpa parse_vpa(const json& object) {
  const json& metadata = object.at("metadata");
  Vpa vpa{.namespace_name = text_at(metadata, {"namespace"}),
          .name = text_at(metadata, {"name"}),
          .uid = text_at(metadata, {"uid"}),
          .created = time_at(metadata, {"creationTimestamp"}),
          .generation = count_at(metadata, {"generation"}).value_or(0),
          .written_by_another = last_write_by_another(metadata)};
  if (const json& apply = at(metadata, {"annotations", "plimsoll.io/apply"}); !apply.is_null())
    vpa.apply = apply == "true";
  Reader reader(vpa);
  try {
    reader.read_spec(at(object, {"spec"}));
    reader.read_status(at(object, {"status"}));
  } catch (const json::exception& error) {
    reader.complain(fmt::format("a field has the wrong type: {}", error.what()));
  }
  return vpa;
}

std::string status_patch(const Vpa& vpa, const VpaStatus& status) {
  json written = {
      {"observedGeneration", vpa.generation}, {"recommendation", nullptr}, {"conditions", nullptr}};
  for (const auto& [name, container] : status.containers) {
    written["recommendation"]["containerRecommendations"].push_back(
        {{"containerName", name},
         {"target", resource_list(container.target)},
         {"lowerBound", resource_list(container.lower)},
         {"upperBound", resource_list(container.upper)},
         {"uncappedTarget", resource_list(container.uncapped)}});
  }
  for (const auto& [type, condition] : status.conditions) {
    written["conditions"].push_back({{"type", type},
                                     {"status", condition.holds ? "True" : "False"},
                                     {"message", condition.message},
                                     {"lastTransitionTime", to_text(condition.since)}});
  }
  json patch;
  patch["metadata"]["uid"] = vpa.uid;
  patch["status"] = std::move(written);
  return encode(patch);
}

}  // namespace plimsoll::kube
