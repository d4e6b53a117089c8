#include "agent/cli/drain/survey.h"

#include <algorithm>
#include <unordered_map>

#include "agent/cli/drain/objects.h"
#include "agent/kube/metadata.h"
#include "agent/kube/watch.h"
#include "agent/model/text.h"

namespace plimsoll::drain {
namespace {

using kube::at;
using kube::text_at;
using nlohmann::json;

Status list(kube::Http& api, const std::string& path, const std::string& field_selector, int page_size,
            const std::function<void(const json&)>& visit) {
  const Status status = kube::list_once(api, path, field_selector, visit, {.page_size = page_size});
  return status.ok() ? status : within("cannot list " + path.substr(path.rfind('/') + 1), status);
}

class Surveyor {
 public:
  Surveyor(kube::Http& api, std::vector<Node> drained, int page_size)
      : api_(api), page_size_(page_size), cluster_{.nodes = std::move(drained)} {
    for (Node& node : cluster_.nodes) {
      node.drained = true;
      node.cordon();
    }
  }

  Result<Cluster> run(bool whole) && {
    try {
      if (whole) RETURN_IF_ERROR(read_vpas());
      for (std::size_t node = 0; node < cluster_.nodes.size(); ++node)
        RETURN_IF_ERROR(read_drained(node, whole));
      if (whole) RETURN_IF_ERROR(read_the_rest());
    } catch (const json::exception& error) {
      return kube::senseless_reply(error);
    }
    return std::move(cluster_);
  }

 private:
  // Null if there is none. Replicas share their controllers, so each is read once.
  Result<const json*> get(const std::string& path) {
    if (!objects_.contains(path)) {
      auto object =
          kube::decode(api_.call({.path = path, .timeout = 30s}), [](json parsed) { return parsed; });
      if (!object.ok() && !absl::IsNotFound(object.status())) return object.status();
      objects_[path] = std::move(object).value_or(json());
    }
    return &objects_[path];
  }

  Status read_vpas() {
    const Status status =
        list(api_, "/apis/autoscaling.k8s.io/v1/verticalpodautoscalers", "", page_size_,
             [this](const json& vpa) { vpas_[text_at(vpa, {"metadata", "namespace"})].push_back(vpa); });
    return absl::IsNotFound(status) ? absl::OkStatus() : status;
  }

  Status read_drained(std::size_t node, bool with_successors) {
    std::vector<json> objects;
    RETURN_IF_ERROR(list(api_, "/api/v1/pods", "spec.nodeName=" + cluster_.nodes[node].name, page_size_,
                         [&objects](const json& object) { objects.push_back(object); }));
    for (const json& object : objects) {
      Pod& pod = cluster_.pods.emplace_back(parse_pod(object));
      pod.node = node;
      pod.needs = std::make_shared<Needs>(parse_needs(object));
      if (pod.finished || pod.mirror || pod.controller.empty()) continue;
      if (with_successors || pod.is_of("DaemonSet")) RETURN_IF_ERROR(read_controller(object, pod));
      if (with_successors) RETURN_IF_ERROR(read_volumes(object, pod));
    }
    return absl::OkStatus();
  }

  Status read_controller(const json& object, Pod& pod) {
    const std::string path = controller_path(object);
    if (path.empty()) {
      pod.needs->unforeseeable.push_back(pod.controller + " decides what takes its place");
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(const json* controller, get(path));
    // Like kubectl, this takes any DaemonSet of the name for the pod's own.
    const bool is_another =
        at(*controller, {"metadata", "uid"}) != at(kube::controller_of(object), {"uid"}) ||
        !at(*controller, {"metadata", "deletionTimestamp"}).is_null();
    pod.needs->orphaned = controller->is_null() || (is_another && !pod.is_of("DaemonSet"));
    if (pod.needs->orphaned) return absl::OkStatus();
    note_controller(*controller, object, *pod.needs);
    note_vpas(vpas_[pod.namespace_name], *controller, object, *pod.needs);
    return absl::OkStatus();
  }

  Status read_volumes(const json& object, Pod& pod) {
    for (const json& entry : at(object, {"spec", "volumes"})) {
      const std::string name = text_at(entry, {"persistentVolumeClaim", "claimName"});
      if (name.empty()) continue;
      ASSIGN_OR_RETURN(const json* claim,
                       get(fmt::format("/api/v1/namespaces/{}/persistentvolumeclaims/{}",
                                       kube::escape(pod.namespace_name), kube::escape(name))));
      const json* volume = nullptr;
      if (at(*claim, {"status", "phase"}) == "Bound" &&
          at(*claim, {"metadata", "deletionTimestamp"}).is_null()) {
        ASSIGN_OR_RETURN(volume, get("/api/v1/persistentvolumes/" +
                                     kube::escape(text_at(*claim, {"spec", "volumeName"}))));
      }
      if (volume != nullptr && !volume->is_null()) {
        note_volume(*volume, name, *pod.needs);
      } else {
        pod.needs->unmodelled.push_back(fmt::format("claim {} is not bound, or is being deleted", name));
      }
      has_claims_ = true;
    }
    return absl::OkStatus();
  }

  Status read_the_rest() {
    for (const Node& node : cluster_.nodes) places_.emplace(node.name, places_.size());
    RETURN_IF_ERROR(list(api_, "/api/v1/nodes", "", page_size_, [this](const json& object) {
      Node node = parse_node(object);
      if (places_.emplace(node.name, places_.size()).second) cluster_.nodes.push_back(std::move(node));
    }));
    RETURN_IF_ERROR(list(api_, "/api/v1/namespaces", "", page_size_, [this](const json& object) {
      cluster_.namespaces[text_at(object, {"metadata", "name"})] = kube::labels_of(object);
    }));
    RETURN_IF_ERROR(list(api_, "/api/v1/pods", "status.phase!=Succeeded,status.phase!=Failed", page_size_,
                         [this](const json& object) { add_other_pod(object); }));
    RETURN_IF_ERROR(list(api_, "/apis/policy/v1/poddisruptionbudgets", "", page_size_,
                         [this](const json& object) { cluster_.budgets.push_back(parse_budget(object)); }));
    if (!has_claims_) return absl::OkStatus();
    return list(api_, "/apis/storage.k8s.io/v1/csinodes", "", page_size_, [this](const json& object) {
      const auto node = places_.find(text_at(object, {"metadata", "name"}));
      if (const auto limit = parse_volume_limit(object); limit && node != places_.end())
        cluster_.nodes[node->second].allocatable[kVolumeSlots] = *limit;
    });
  }

  void add_other_pod(const json& object) {
    const std::string node_name = text_at(object, {"spec", "nodeName"});
    const auto node = places_.find(node_name);
    Pod pod = parse_pod(object);
    if (node_name.empty()) {
      if (pod.deletion_due || !at(object, {"spec", "schedulingGates"}).empty()) return;
      pod.needs = std::make_shared<Needs>(parse_needs(object));
    } else if (node != places_.end() && !cluster_.nodes[node->second].drained) {
      pod.node = node->second;
    } else {
      return;
    }
    // Replicas are listed one after another, and their labels are most of their size.
    if (!cluster_.pods.empty() && *cluster_.pods.back().labels == *pod.labels)
      pod.labels = cluster_.pods.back().labels;
    cluster_.pods.push_back(std::move(pod));
  }

  kube::Http& api_;
  const int page_size_;
  Cluster cluster_;
  // In cluster_.nodes, by name.
  std::unordered_map<std::string, std::size_t> places_;
  // By path.
  std::map<std::string, json> objects_;
  // By namespace.
  std::map<std::string, std::vector<json>> vpas_;
  bool has_claims_ = false;
};

}  // namespace

Result<std::vector<Node>> find_nodes(kube::Http& api, const std::vector<std::string>& names,
                                     const kube::Selector& selector, int page_size) {
  std::vector<Node> nodes;
  for (const std::string& name : names) {
    if (std::ranges::contains(nodes, name, &Node::name)) continue;
    auto node =
        kube::decode(api.call({.path = "/api/v1/nodes/" + kube::escape(name), .timeout = 30s}), parse_node);
    if (!node.ok()) return within("node " + in_quotes(name), node.status());
    if (node->name != name) return invalid("{} is not a node's name", in_quotes(name));
    nodes.push_back(*std::move(node));
  }
  if (!names.empty()) return nodes;
  RETURN_IF_ERROR(list(api, "/api/v1/nodes", "", page_size, [&](const json& object) {
    if (selector.matches(kube::labels_of(object))) nodes.push_back(parse_node(object));
  }));
  if (nodes.empty()) return absl::NotFoundError("no node matches the selector");
  return nodes;
}

Result<Cluster> survey_nodes(kube::Http& api, std::vector<Node> drained, int page_size) {
  return Surveyor(api, std::move(drained), page_size).run(/*whole=*/false);
}

Result<Cluster> survey_cluster(kube::Http& api, std::vector<Node> drained, int page_size) {
  return Surveyor(api, std::move(drained), page_size).run(/*whole=*/true);
}

Result<std::vector<Pod>> pods_on(kube::Http& api, const std::string& node, int page_size) {
  std::vector<Pod> pods;
  RETURN_IF_ERROR(list(api, "/api/v1/pods", "spec.nodeName=" + node, page_size,
                       [&pods](const json& object) { pods.push_back(parse_pod(object)); }));
  return pods;
}

}  // namespace plimsoll::drain
