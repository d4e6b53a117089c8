#include "agent/aggregator/cluster/objects.h"

#include <algorithm>

#include "agent/kube/metadata.h"
#include "agent/kube/objects.h"

namespace plimsoll::aggregator::cluster {
namespace {

using kube::at;
using kube::text_at;
using kube::time_at;
using nlohmann::json;

std::string reference_in(const json& object) {
  return text_at(object, {"kind"}) + "/" + text_at(object, {"name"});
}

std::string owner_of(const json& object) {
  const json& owner = kube::controller_of(object);
  return owner.is_null() ? "" : reference_in(owner);
}

void note_containers(const json& statuses, PodState& pod) {
  for (const json& status : statuses) {
    pod.restarts += std::min(kube::count_at(status, {"restartCount"}).value_or(0), 1 << 20);
    for (const char* which : {"lastState", "state"}) {
      const json& end = at(status, {which, "terminated"});
      const bool oom = at(end, {"reason"}) == "OOMKilled";
      if (end.is_null() || (at(end, {"exitCode"}) == 0 && !oom)) continue;
      pod.crashed = std::max(pod.crashed, time_at(end, {"finishedAt"}));
      if (oom) pod.oom_after = time_at(end, {"finishedAt"}) - time_at(end, {"startedAt"});
    }
  }
}

// `name` is that of an image or a Lease.
std::optional<Rival> rival_called(std::string_view name, const char* kind, const json& object) {
  const bool recommends = name == "vpa-recommender" || name == "vpa-recommender-lease";
  if (!recommends && name != "vpa-updater" && name != "vpa-admission-controller") return std::nullopt;
  return Rival{recommends, fmt::format("{} {}/{}", kind, text_at(object, {"metadata", "namespace"}),
                                       text_at(object, {"metadata", "name"}))};
}

}  // namespace

Blueprint parse_blueprint(const json& pod) {
  Blueprint blueprint{.pod = kube::parse_pod(pod), .owner = owner_of(pod), .labels = kube::labels_of(pod)};
  Pod& shared = blueprint.pod;
  shared.uid = shared.name = "";
  shared.generation = 0;
  shared.deletion_due.reset();
  shared.resize = {};
  for (Container& container : shared.containers) container.reported.reset();
  return blueprint;
}

std::optional<PodState> parse_pod_state(const json& pod) {
  const json& status = at(pod, {"status"});
  PodState state{.blueprint = std::make_shared<Blueprint>(parse_blueprint(pod)),
                 .uid = text_at(pod, {"metadata", "uid"}),
                 .node = text_at(pod, {"spec", "nodeName"}),
                 .created = time_at(pod, {"metadata", "creationTimestamp"}),
                 .terminating = !at(pod, {"metadata", "deletionTimestamp"}).is_null()};
  if (state.blueprint->pod.finished) return std::nullopt;
  for (const json& condition : at(status, {"conditions"})) {
    if (at(condition, {"type"}) == "Ready" && at(condition, {"status"}) == "True")
      state.ready_since = time_at(condition, {"lastTransitionTime"});
  }
  note_containers(at(status, {"containerStatuses"}), state);
  note_containers(at(status, {"initContainerStatuses"}), state);
  return state;
}

std::optional<Controller> parse_controller(const json& controller) {
  Controller parsed{owner_of(controller), kube::count_at(controller, {"spec", "replicas"})};
  // Most ReplicaSets are old revisions.
  if (parsed.replicas == 0 && !parsed.owner.empty()) return parsed;
  const json& job = at(controller, {"spec", "jobTemplate"});
  const json& spec = at(job.is_null() ? controller : job, {"spec", "template", "spec"});
  for (const char* list : {"containers", "initContainers"}) {
    for (const json& container : at(spec, {list})) {
      if (list == std::string_view("initContainers") && at(container, {"restartPolicy"}) != "Always")
        continue;
      Resources resources = kube::parse_resources(at(container, {"resources"}));
      // The API server does this for pods, but not for templates.
      for_each_resource([&resources](const char*, auto resource) {
        auto& [request, limit] = resources.*resource;
        if (!request) request = limit;
      });
      parsed.resources[text_at(container, {"name"})] = resources;
    }
  }
  return parsed;
}

std::optional<Scaler> parse_hpa(const json& hpa) {
  Scaler scaler{reference_in(at(hpa, {"spec", "scaleTargetRef"}))};
  for (const json& metric : at(hpa, {"spec", "metrics"})) {
    for (const char* source : {"resource", "containerResource"}) {
      if (at(metric, {source, "target", "averageUtilization"}).is_null()) continue;
      scaler.utilisation.push_back(
          {text_at(metric, {source, "name"}), text_at(metric, {source, "container"})});
    }
  }
  return scaler.utilisation.empty() ? std::nullopt : std::optional(scaler);
}

std::optional<Scaler> parse_scaled_object(const json& scaled_object) {
  Scaler scaler{reference_in(at(scaled_object, {"spec", "scaleTargetRef"}))};
  if (scaler.target.starts_with('/')) scaler.target.insert(0, "Deployment");
  for (const json& trigger : at(scaled_object, {"spec", "triggers"})) {
    const std::string type = text_at(trigger, {"type"});
    // Older releases of KEDA have it in the metadata.
    const bool absolute =
        at(trigger, {"metricType"}) == "AverageValue" || at(trigger, {"metadata", "type"}) == "AverageValue";
    if ((type == "cpu" || type == "memory") && !absolute)
      scaler.utilisation.push_back({type, text_at(trigger, {"metadata", "containerName"})});
  }
  return scaler;
}

std::optional<std::vector<Bounds>> parse_limit_range(const json& limit_range) {
  std::vector<Bounds> all;
  for (const json& entry : at(limit_range, {"spec", "limits"})) {
    const json& type = at(entry, {"type"});
    if (type != "Pod" && type != "Container") continue;
    Bounds& bounds = all.emplace_back(Bounds{type == "Pod", kube::parse_amounts(at(entry, {"min"})),
                                             kube::parse_amounts(at(entry, {"max"}))});
    for (const auto& ratio : at(entry, {"maxLimitRequestRatio"}).items()) {
      if (const auto thousandths = kube::amount(ratio.value(), parse_millicores); thousandths >= 1000_mCPU)
        bounds.most_ratio[ratio.key()] = thousandths->real() / 1000;
    }
  }
  return all;
}

std::optional<NodeState> parse_node_state(const json& node) {
  const auto drains = [](const json& taint) {
    const json& key = at(taint, {"key"});
    // Karpenter used the last of these before its 1.0.
    return key == "ToBeDeletedByClusterAutoscaler" || key == "karpenter.sh/disrupted" ||
           key == "karpenter.sh/disruption";
  };
  const json& taints = at(node, {"spec", "taints"});
  return NodeState{kube::parse_amounts(at(node, {"status", "allocatable"})),
                   std::any_of(taints.begin(), taints.end(), drains), kube::labels_of(node)};
}

std::optional<bool> parse_goldilocks(const json& space) {
  const json& label = at(space, {"metadata", "labels", "goldilocks.fairwinds.com/enabled"});
  if (label.is_null()) return std::nullopt;
  return label == "true" || label == "True" || label == "TRUE" || label == "1";
}

std::optional<Rival> parse_rival_pod(const json& pod) {
  if (at(pod, {"status", "phase"}) != "Running") return std::nullopt;
  for (const json& container : at(pod, {"spec", "containers"})) {
    std::string image = text_at(container, {"image"});
    image.erase(0, image.rfind('/') + 1);
    if (auto rival = rival_called(image.substr(0, image.find_first_of(":@")), "pod", pod)) return rival;
  }
  return std::nullopt;
}

std::optional<Rival> parse_rival_lease(const json& lease) {
  std::optional<Rival> rival = rival_called(text_at(lease, {"metadata", "name"}), "Lease", lease);
  if (!rival || text_at(lease, {"spec", "holderIdentity"}).empty()) return std::nullopt;
  // Rounded, so that most renewals are no news.
  rival->until = std::chrono::floor<std::chrono::minutes>(time_at(lease, {"spec", "renewTime"})) + 2min;
  return rival;
}

}  // namespace plimsoll::aggregator::cluster
