#pragma once

#include <functional>
#include <thread>

#include "agent/kube/cluster.h"
#include "agent/threads/worker.h"

namespace plimsoll::daemon {

// This node's objects, as the API server last showed them.
class ClusterView {
 public:
  struct State {
    // Nothing until the first listing.
    std::optional<kube::Pods> pods;
    std::optional<kube::Node> node;
    // Of the namespaces that have been read so far.
    std::map<std::string, Annotations> namespaces;
  };

  // With no cluster, the view stays empty.
  explicit ClusterView(kube::Cluster* cluster) : cluster_(cluster) {}

  void start(std::function<void()> on_change, std::function<void(const Pod&)> on_kubelet_eviction);
  void stop();

  bool exists() const { return cluster_ != nullptr; }
  State state() const { return state_.get(); }
  std::optional<Pod> pod(const std::string& uid) const;
  std::string node_uid() const;
  kube::PressureMarks pressure_marks() const;
  // Nothing until the API server has answered, or failed to.
  std::optional<Status> health() const { return health_.get(); }

 private:
  void pod_changed(Pod pod, bool deleted);
  void health_changed(const Status& status);
  Duration read_namespaces();

  kube::Cluster* const cluster_;
  std::function<void()> on_change_;
  std::function<void(const Pod&)> on_kubelet_eviction_;
  Shared<State> state_;
  Shared<std::optional<Status>> health_;
  Shared<std::map<std::string, Time>> namespaces_read_;
  Worker namespace_reader_;
  std::jthread pod_watch_;
  std::jthread node_watch_;
};

}  // namespace plimsoll::daemon
