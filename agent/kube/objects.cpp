#include "agent/kube/objects.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "agent/kube/metadata.h"
#include "agent/model/text.h"

namespace plimsoll::kube {
namespace {

using nlohmann::json;

std::string condition_of(Pressure pressure) {
  return fmt::format("plimsoll.io/{}Pressure", name_of(pressure));
}

// The prefix tells Cluster Autoscaler that the taint is temporary.
std::string taint_of(Pressure pressure) {
  return fmt::format("status-taint.cluster-autoscaler.kubernetes.io/plimsoll-{}-pressure",
                     absl::AsciiStrToLower(std::string(name_of(pressure))));
}

Container parse_container(const json& spec, Role role, const json& statuses) {
  Container container{.name = spec.at("name"),
                      .role = role,
                      .resources = parse_resources(at(spec, {"resources"})),
                      .stop_signal = parse_signal(text_at(spec, {"lifecycle", "stopSignal"}))};
  for (const json& policy : at(spec, {"resizePolicy"})) {
    if (at(policy, {"restartPolicy"}) != "RestartContainer") continue;
    (at(policy, {"resourceName"}) == "cpu" ? container.restarts_for_cpu : container.restarts_for_memory) =
        true;
  }
  for (const json& status : statuses) {
    if (at(status, {"name"}) == container.name && status.contains("resources")) {
      container.reported = parse_resources(status["resources"]);
    }
  }
  return container;
}

ResizeProgress parse_resize_progress(const json& status, std::int64_t generation) {
  using Stage = ResizeProgress::Stage;
  const auto is_current = [generation](const json& owner) {
    return owner.value("observedGeneration", generation) >= generation;
  };
  ResizeProgress progress;
  if (status.is_object() && !is_current(status))
    progress = {Stage::kInProgress, "kubelet has not seen the change"};
  for (const json& condition : at(status, {"conditions"})) {
    const json& type = at(condition, {"type"});
    if (at(condition, {"status"}) != "True" || (type != "PodResizePending" && type != "PodResizeInProgress"))
      continue;
    progress = {Stage::kInProgress, text_at(condition, {"message"})};
    if (type == "PodResizePending" && is_current(condition)) {
      progress.stage = at(condition, {"reason"}) == "Infeasible" ? Stage::kInfeasible : Stage::kDeferred;
      break;
    }
  }
  return progress;
}

std::string parse_workload(const json& pod) {
  const json& owner = controller_of(pod);
  if (owner.is_null()) return "";
  const std::string name = owner.at("name");
  const std::string hash = "-" + text_at(pod, {"metadata", "labels", "pod-template-hash"});
  if (owner.at("kind") == "ReplicaSet" && name.ends_with(hash))
    return "Deployment/" + name.substr(0, name.size() - hash.size());
  return fmt::format("{}/{}", text_at(owner, {"kind"}), name);
}

WallTime parse_opt_out(const json& object) {
  const json& annotations = at(object, {"metadata", "annotations"});
  if (at(annotations, {"cluster-autoscaler.kubernetes.io/safe-to-evict"}) == "false") return WallTime::max();
  const std::string karpenter = text_at(annotations, {"karpenter.sh/do-not-disrupt"});
  const auto duration = parse_duration(karpenter);
  const auto started = parse_time(text_at(object, {"status", "startTime"}));
  if (duration.ok() && started) return *started + *duration;
  return karpenter == "true" || duration.ok() ? WallTime::max() : WallTime{};
}

bool is_our_message(const std::string& message) { return message.contains("Plimsoll"); }

bool has_our_disruption(const json& status) {
  return std::ranges::any_of(at(status, {"conditions"}), [](const json& condition) {
    return at(condition, {"type"}) == "DisruptionTarget" && at(condition, {"status"}) == "True" &&
           is_our_message(text_at(condition, {"message"}));
  });
}

// Kubelet leaves no reason on a pod that exits 0, so its condition counts too.
std::string parse_kubelet_eviction(const json& status) {
  std::string message = at(status, {"reason"}) == "Evicted" ? text_at(status, {"message"}) : "";
  for (const json& condition : at(status, {"conditions"})) {
    const std::string text = text_at(condition, {"message"});
    if (at(condition, {"type"}) == "DisruptionTarget" && text.starts_with("The node was low on resource"))
      message = text;
  }
  return is_our_message(message) ? "" : message;
}

PressureMarks parse_marks(const json& node) {
  PressureMarks marks;
  for (const Pressure pressure : kPressures) {
    for (const json& condition : at(node, {"status", "conditions"})) {
      if (at(condition, {"type"}) == condition_of(pressure)) marks[pressure].condition = true;
    }
    for (const json& taint : at(node, {"spec", "taints"})) {
      if (at(taint, {"key"}) == taint_of(pressure)) marks[pressure].taint_effect = text_at(taint, {"effect"});
    }
  }
  return marks;
}

// Init containers run one at a time, beside the sidecars that began before them.
Bytes parse_storage_request(const json& spec) {
  const auto request = [](const json& container) {
    return amount(at(container, {"resources", "requests", "ephemeral-storage"}), parse_bytes)
        .value_or(Bytes{});
  };
  Bytes running;
  Bytes peak;
  for (const json& container : at(spec, {"initContainers"})) {
    peak = std::max(peak, running + request(container));
    if (at(container, {"restartPolicy"}) == "Always") running += request(container);
  }
  for (const json& container : at(spec, {"containers"})) running += request(container);
  return std::max(peak, running);
}

json disruption_condition(const std::string& message, WallTime time) {
  // Job failure policies and dashboards know this reason for a node-pressure eviction.
  return {{"type", "DisruptionTarget"},
          {"status", "True"},
          {"reason", "TerminationByKubelet"},
          {"message", message},
          {"lastTransitionTime", to_text(time)}};
}

}  // namespace

Pod parse_pod(const json& object) {
  const json& metadata = object.at("metadata");
  const json& spec = object.at("spec");
  const json& status = at(object, {"status"});
  const json& phase = at(status, {"phase"});
  // A mirror pod is not matched to the static pod that it names, because anyone can write one.
  Pod pod{.uid = text_at(metadata, {"uid"}),
          .namespace_name = text_at(metadata, {"namespace"}),
          .name = metadata.at("name"),
          .workload = parse_workload(object),
          .priority = spec.value("priority", 0),
          .is_static = at(metadata, {"annotations"}).contains("kubernetes.io/config.mirror"),
          .restarts_always = spec.value("restartPolicy", "Always") == "Always",
          .annotations = parse_annotations(object),
          .pod_level = parse_resources(at(spec, {"resources"})),
          .cpu_overhead = amount(at(spec, {"overhead", "cpu"}), parse_millicores).value_or(Millicores{}),
          .memory_overhead = amount(at(spec, {"overhead", "memory"}), parse_bytes).value_or(Bytes{}),
          .storage_request = parse_storage_request(spec),
          .grace_period = std::chrono::seconds(std::clamp<std::int64_t>(
              spec.value("terminationGracePeriodSeconds", std::int64_t{30}), 0, 1 << 30)),
          .opted_out_until = parse_opt_out(object),
          .deletion_due = parse_time(text_at(metadata, {"deletionTimestamp"})),
          .evicted_by_kubelet = parse_kubelet_eviction(status),
          .generation = metadata.value("generation", std::int64_t{0}),
          .finished = phase == "Failed" || phase == "Succeeded",
          .marked_evicted = phase == "Failed" && at(status, {"reason"}) == "Evicted",
          .marked_disrupted = has_our_disruption(status)};
  for (const json& container : at(spec, {"initContainers"})) {
    const Role role = at(container, {"restartPolicy"}) == "Always" ? Role::kSidecar : Role::kInit;
    pod.containers.push_back(parse_container(container, role, at(status, {"initContainerStatuses"})));
  }
  for (const json& container : at(spec, {"containers"})) {
    pod.containers.push_back(parse_container(container, Role::kMain, at(status, {"containerStatuses"})));
  }
  pod.qos = derive_qos(pod);
  for (const Qos qos : {Qos::kBestEffort, Qos::kBurstable, Qos::kGuaranteed}) {
    if (text_at(status, {"qosClass"}) == name_of(qos)) pod.qos = qos;
  }
  pod.resize = parse_resize_progress(status, pod.generation);
  return pod;
}

Node parse_node(const json& object) {
  return {.uid = text_at(object, {"metadata", "uid"}),
          .allocatable_cpu = amount(at(object, {"status", "allocatable", "cpu"}), parse_millicores),
          .allocatable_memory = amount(at(object, {"status", "allocatable", "memory"}), parse_bytes),
          .marks = parse_marks(object)};
}

Annotations parse_annotations(const json& object) {
  Annotations ours;
  for (const auto& entry : at(object, {"metadata", "annotations"}).items()) {
    if (entry.key().starts_with(annotation::kPrefix))
      ours[entry.key()] = entry.value().get<std::string>().substr(0, 512);
  }
  return ours;
}

std::string resize_patch(const Pod& pod, const ResourcesByContainer& to) {
  json patch = {{"metadata", {{"uid", pod.uid}}}};
  for (const Container& container : pod.containers) {
    if (!to.contains(container.name)) continue;
    const Resources changed = to.at(container.name).changed_from(container.resources);
    json entry = {{"name", container.name}};
    for_each_resource([&](const char* name, auto resource) {
      const auto& [request, limit] = changed.*resource;
      if (request) entry["resources"]["requests"][name] = to_quantity(*request);
      if (limit) entry["resources"]["limits"][name] = to_quantity(*limit);
    });
    patch["spec"][container.role == Role::kMain ? "containers" : "initContainers"].push_back(entry);
  }
  // Without this, a merge may move the containers that the patch names to the front, which is refused.
  for (const Container& container : pod.containers) {
    const std::string list = container.role == Role::kMain ? "containers" : "initContainers";
    if (at(patch, {"spec"}).contains(list))
      patch["spec"]["$setElementOrder/" + list].push_back({{"name", container.name}});
  }
  return patch.dump();
}

std::string disruption_patch(const std::string& uid, const std::string& message, WallTime time) {
  json patch;
  patch["metadata"]["uid"] = uid;
  patch["status"]["conditions"].push_back(disruption_condition(message, time));
  return patch.dump();
}

std::string reprieve_patch(const std::string& uid) {
  json patch;
  patch["metadata"]["uid"] = uid;
  patch["status"]["conditions"].push_back({{"type", "DisruptionTarget"}, {"$patch", "delete"}});
  return patch.dump();
}

std::string evicted_patch(const std::string& uid, const std::string& message, WallTime time) {
  json patch = json::parse(disruption_patch(uid, message, time));
  // A changed annotation makes kubelet sync the pod at once, and so adopt the phase before it restarts
  // anything.
  patch["metadata"]["annotations"][annotation::kEvicted] = to_text(WallClock::now());
  patch["status"].update({{"phase", "Failed"}, {"reason", "Evicted"}, {"message", message}});
  return patch.dump();
}

std::string eviction_object(const Pod& pod, Duration grace) {
  json eviction = {{"apiVersion", "policy/v1"},
                   {"kind", "Eviction"},
                   {"metadata", {{"name", pod.name}, {"namespace", pod.namespace_name}}}};
  eviction["deleteOptions"]["preconditions"]["uid"] = pod.uid;
  // Zero would remove the object while the pod still runs.
  eviction["deleteOptions"]["gracePeriodSeconds"] = std::max<std::int64_t>(grace / 1s, 1);
  return eviction.dump();
}

std::string taint_patch(const json& node, const PressureMarks& wanted) {
  json patch;
  patch["metadata"]["resourceVersion"] = node.at("metadata").at("resourceVersion");
  json& taints = patch["spec"]["taints"] = json::array();
  for (const json& taint : at(node, {"spec", "taints"})) {
    if (!std::ranges::contains(kPressures, text_at(taint, {"key"}), taint_of)) taints.push_back(taint);
  }
  for (const Pressure pressure : kPressures) {
    const std::string& effect = wanted[pressure].taint_effect;
    if (!effect.empty()) taints.push_back({{"key", taint_of(pressure)}, {"effect", effect}});
  }
  return patch.dump();
}

std::string condition_patch(Pressure pressure, bool raised) {
  json condition = {{"type", condition_of(pressure)}};
  if (raised) {
    condition.update({{"status", "True"},
                      {"reason", fmt::format("{}IsShort", name_of(pressure))},
                      {"message", "A line was crossed; see `plimsoll events`"},
                      {"lastTransitionTime", to_text(WallClock::now())}});
  } else {
    condition["$patch"] = "delete";
  }
  json patch;
  patch["status"]["conditions"].push_back(condition);
  return patch.dump();
}

std::string event_object(const Event& event, const std::string& node_name) {
  const bool about_node = event.pod_name.empty();
  const std::string& name = about_node ? node_name : event.pod_name;
  json subject = {{"apiVersion", event.api_version},
                  {"kind", about_node ? "Node" : event.kind},
                  {"name", name},
                  {"uid", event.uid}};
  if (!about_node) subject["namespace"] = event.namespace_name;
  // The name is the same on every retry, so that an event is never stored twice.
  const std::string stem = name.substr(0, name.find_last_not_of(".-", 200) + 1);
  const json object = {
      {"metadata", {{"name", fmt::format("{}.{:x}", stem, event.time.time_since_epoch().count())}}},
      {"involvedObject", subject},
      {"type", event.warning ? "Warning" : "Normal"},
      {"reason", event.reason},
      {"message", event.message.substr(0, 1024)},
      {"source", {{"component", "plimsoll"}, {"host", node_name}}},
      {"reportingComponent", "plimsoll"},
      {"reportingInstance", node_name},
      {"firstTimestamp", to_text(event.time)},
      {"lastTimestamp", to_text(event.time)},
      {"count", 1}};
  return encode(object);
}

}  // namespace plimsoll::kube
