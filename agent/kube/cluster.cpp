#include "agent/kube/cluster.h"

#include <algorithm>

#include "agent/kube/json.h"
#include "agent/kube/watch.h"

namespace plimsoll::kube {
namespace {

using nlohmann::json;

std::string namespace_path(const std::string& name) { return "/api/v1/namespaces/" + escape(name); }

std::string pod_path(const std::string& namespace_name, const std::string& name) {
  return namespace_path(namespace_name) + "/pods/" + escape(name);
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

Status Cluster::evict(const Pod& pod, Duration grace, bool dry_run) {
  ASSIGN_OR_RETURN(const Response response,
                   http_.send({.method = "POST",
                               .path = pod_path(pod.namespace_name, pod.name) +
                                       (dry_run ? "/eviction?dryRun=All" : "/eviction"),
                               .body = eviction_object(pod, grace)}));
  const Status status = status_of(response);
  const bool throttled = response.retry_after > 0s && !response.body.contains("DisruptionBudget");
  const bool about_this_pod = response.code == 500 || (response.code == 429 && !throttled);
  return about_this_pod ? absl::FailedPreconditionError(status.message()) : status;
}

Status Cluster::set_pressure_marks(const PressureMarks& wanted) {
  const std::string path = "/api/v1/nodes/" + escape(node_name_);
  const Result<std::string> node = http_.call({.path = path});
  ASSIGN_OR_RETURN(const Node present, decode(node, parse_node));
  const auto patch = [this](const std::string& to, std::string body) {
    return http_.call({.method = "PATCH", .path = to, .body = std::move(body)}).status();
  };
  Status status;
  if (!std::ranges::equal(present.marks.values, wanted.values, {}, &PressureMark::taint_effect,
                          &PressureMark::taint_effect)) {
    status = patch(path, taint_patch(json::parse(*node), wanted));
  }
  for (const Pressure pressure : kPressures) {
    if (present.marks[pressure].condition != wanted[pressure].condition)
      status.Update(patch(path + "/status", condition_patch(pressure, wanted[pressure].condition)));
  }
  return status;
}

Result<bool> Cluster::is_granted(const Right& right) {
  const std::size_t slash = right.resource.find('/');
  json review;
  review["spec"]["resourceAttributes"] = {
      {"verb", right.verb},
      {"resource", right.resource.substr(0, slash)},
      {"subresource", slash == std::string::npos ? "" : right.resource.substr(slash + 1)}};
  return decode(
      http_.call({.method = "POST",
                  .path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
                  .body = review.dump()}),
      +[](const json& answer) { return answer.at("status").at("allowed").get<bool>(); });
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
