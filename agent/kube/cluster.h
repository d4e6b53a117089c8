#pragma once

#include <functional>
#include <map>
#include <stop_token>
#include <string>

#include "agent/kube/http.h"
#include "agent/kube/objects.h"
#include "agent/kube/rights.h"

namespace plimsoll::kube {

// By UID.
using Pods = std::map<std::string, Pod>;

// Every call that one node's daemon makes to the API server. Safe to share between threads.
class Cluster {
 public:
  Cluster(Credentials credentials, std::string node_name)
      : http_(std::move(credentials)), node_name_(std::move(node_name)) {}

  const std::string& server() const { return http_.server(); }

  struct PodObserver {
    std::function<void(Pods)> replaced;
    std::function<void(Pod, bool deleted)> changed;
    std::function<void(const Status&)> health;
  };
  // These two return when `stop` is requested.
  void watch_pods(const PodObserver& observer, const std::stop_token& stop);
  void watch_node(const std::function<void(Node)>& changed, const std::stop_token& stop);

  // The same pod as it is now. NotFound if it is gone, even if another has its name.
  Result<Pod> refetch(const Pod& pod);
  Result<Annotations> namespace_annotations(const std::string& name);
  // Whether a ResourceQuota in the namespace counts CPU or memory.
  Result<bool> has_compute_quota(const std::string& namespace_name);

  // Both give the pod as the server now has it, or would have it.
  Result<Pod> resize(const Pod& pod, const ResourcesByContainer& to, bool dry_run);
  Result<Pod> patch_status(const std::string& namespace_name, const std::string& name, std::string patch);

  // Through the Eviction API. A budget's or a webhook's refusal of this pod is a FailedPrecondition.
  Status evict(const Pod& pod, Duration grace, bool dry_run);

  Status set_pressure_marks(const PressureMarks& wanted);
  Status post(const Event& event);
  Result<bool> is_granted(const Right& right);

 private:
  Http http_;
  const std::string node_name_;
};

}  // namespace plimsoll::kube
