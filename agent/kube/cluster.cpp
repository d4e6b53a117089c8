#include "agent/kube/cluster.h"

#include <nlohmann/json.hpp>

#include "agent/kube/watch.h"

namespace plimsoll::kube {
namespace {

using nlohmann::json;

std::string namespace_path(const std::string& name) { return "/api/v1/namespaces/" + escape(name); }

std::string pod_path(const std::string& namespace_name, const std::string& name) {
  return namespace_path(namespace_name) + "/pods/" + escape(name);
}

template <class Value>
Result<Value> decode(const Result<std::string>& body, Value (*parse)(const json&)) {
  if (!body.ok()) return body.status();
  try {
    return parse(json::parse(*body));
  } catch (const json::exception& error) {
    return absl::DataLossError(fmt::format("the API server's reply makes no sense: {}", error.what()));
  }
}

bool counts_compute(const json& quotas) {
  for (const json& quota : quotas.at("items")) {
    const json hard = quota.value("/spec/hard"_json_pointer, json::object());
    for (const auto& entry : hard.items()) {
      if (entry.key().ends_with("cpu") || entry.key().ends_with("memory")) return true;
    }
  }
  return false;
}

}  // namespace

void Cluster::watch_pods(const PodObserver& observer, const std::stop_token& stop) {
  Pods listed;
  list_and_watch(
      http_, "/api/v1/pods", "spec.nodeName=" + node_name_,
      {.list_started = [&] { listed.clear(); },
       .listed =
           [&](const json& object) {
             const Pod pod = parse_pod(object);
             listed[pod.uid] = pod;
           },
       .list_finished = [&] { observer.replaced(std::exchange(listed, {})); },
       .changed = [&](const json& object, bool deleted) { observer.changed(parse_pod(object), deleted); },
       .health = observer.health},
      stop);
}

void Cluster::watch_node(const std::function<void(Node)>& changed, const std::stop_token& stop) {
  list_and_watch(http_, "/api/v1/nodes", "metadata.name=" + node_name_,
                 {.list_started = [] {},
                  .listed = [&](const json& object) { changed(parse_node(object)); },
                  .list_finished = [] {},
                  .changed = [&](const json& object, bool /*deleted*/) { changed(parse_node(object)); },
                  .health = [](const Status&) {}},
                 stop);
}

Result<Pod> Cluster::refetch(const Pod& pod) {
  ASSIGN_OR_RETURN(Pod fresh,
                   decode(http_.call({.path = pod_path(pod.namespace_name, pod.name)}), parse_pod));
  if (fresh.uid != pod.uid)
    return absl::NotFoundError(fmt::format("pod {} has been replaced", pod.full_name()));
  return fresh;
}

Result<Annotations> Cluster::namespace_annotations(const std::string& name) {
  return decode(http_.call({.path = namespace_path(name)}), parse_annotations);
}

Result<bool> Cluster::has_compute_quota(const std::string& namespace_name) {
  return decode(http_.call({.path = namespace_path(namespace_name) + "/resourcequotas"}), counts_compute);
}

Result<Pod> Cluster::resize(const Pod& pod, const ResourcesByContainer& to, bool dry_run) {
  return decode(http_.call({.method = "PATCH",
                            .path = pod_path(pod.namespace_name, pod.name) +
                                    (dry_run ? "/resize?dryRun=All" : "/resize"),
                            .body = resize_patch(pod, to)}),
                parse_pod);
}

Result<Pod> Cluster::patch_status(const std::string& namespace_name, const std::string& name,
                                  std::string patch) {
  return decode(
      http_.call(
          {.method = "PATCH", .path = pod_path(namespace_name, name) + "/status", .body = std::move(patch)}),
      parse_pod);
}

Status Cluster::post(const Event& event) {
  const std::string path =
      namespace_path(event.pod_name.empty() ? "default" : event.namespace_name) + "/events";
  const Status status =
      http_.call({.method = "POST", .path = path, .body = event_object(event, node_name_)}).status();
  // A conflict means that an earlier try got through.
  return absl::IsAborted(status) ? absl::OkStatus() : status;
}

}  // namespace plimsoll::kube
