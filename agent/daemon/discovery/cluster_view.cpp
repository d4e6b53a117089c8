#include "agent/daemon/discovery/cluster_view.h"

#include <spdlog/spdlog.h>

#include <set>

namespace plimsoll::daemon {
namespace {

// Every node asks for itself, so this is long. A new pod makes its namespace be read at once.
constexpr Duration kNamespaceLifetime = 5min;

}  // namespace

void ClusterView::start(std::function<void()> on_change,
                        std::function<void(const Pod&)> on_kubelet_eviction) {
  if (!exists()) return;
  on_change_ = std::move(on_change);
  on_kubelet_eviction_ = std::move(on_kubelet_eviction);
  namespace_reader_.start("namespaces", [this] { return read_namespaces(); });
  pod_watch_ = std::jthread([this](const std::stop_token& stop) {
    const auto replaced = [this](kube::Pods pods) {
      state_.write([&pods](State& state) { state.pods = std::move(pods); });
      namespace_reader_.poke();
      on_change_();
    };
    cluster_->watch_pods({.replaced = replaced,
                          .changed = std::bind_front(&ClusterView::pod_changed, this),
                          .health = std::bind_front(&ClusterView::health_changed, this)},
                         stop);
  });
  node_watch_ = std::jthread([this](const std::stop_token& stop) {
    const auto changed = [this](const kube::Node& node) {
      if (state_.write([&node](State& state) { return std::exchange(state.node, node) != node; }))
        on_change_();
    };
    cluster_->watch_node(changed, stop);
  });
}

void ClusterView::stop() {
  pod_watch_ = {};
  node_watch_ = {};
  namespace_reader_.stop();
}

std::optional<Pod> ClusterView::pod(const std::string& uid) const {
  return state_.read([&uid](const State& state) {
    return state.pods && state.pods->contains(uid) ? std::optional(state.pods->at(uid)) : std::nullopt;
  });
}

std::string ClusterView::node_uid() const {
  return state_.read([](const State& state) { return state.node ? state.node->uid : ""; });
}

kube::PressureMarks ClusterView::pressure_marks() const {
  return state_.read([](const State& state) { return state.node.value_or(kube::Node{}).marks; });
}

void ClusterView::pod_changed(Pod pod, bool deleted) {
  const std::optional<Pod> before = this->pod(pod.uid);
  if (!deleted && before == pod) return;
  if (before && before->evicted_by_kubelet.empty() && !pod.evicted_by_kubelet.empty())
    on_kubelet_eviction_(pod);
  if (!before) namespaces_read_.write([&pod](auto& read) { read.erase(pod.namespace_name); });
  state_.write([&](State& state) {
    if (deleted) {
      state.pods->erase(pod.uid);
    } else {
      (*state.pods)[pod.uid] = pod;
    }
  });
  if (!before) namespace_reader_.poke();
  on_change_();
}

void ClusterView::health_changed(const Status& status) {
  const std::optional<Status> before =
      health_.write([&status](auto& health) { return std::exchange(health, status); });
  if (before && before->ok() == status.ok()) return;
  if (status.ok()) {
    spdlog::info("watching pods at {}", cluster_->server());
  } else {
    spdlog::warn("going on with the last known pods: {}", message_of(status));
  }
  on_change_();
}

Duration ClusterView::read_namespaces() {
  const auto in_use = state_.write([](State& state) {
    std::set<std::string> names;
    if (state.pods) {
      for (const auto& [uid, pod] : *state.pods) names.insert(pod.namespace_name);
    }
    std::erase_if(state.namespaces, [&names](const auto& entry) { return !names.contains(entry.first); });
    return names;
  });
  const Time now = Clock::now();
  namespaces_read_.write([now](auto& read) {
    std::erase_if(read, [now](const auto& entry) { return now - entry.second >= kNamespaceLifetime; });
  });
  for (const std::string& name : in_use) {
    if (!namespaces_read_.write([&](auto& read) { return read.emplace(name, now).second; })) continue;
    const auto annotations = cluster_->namespace_annotations(name);
    if (annotations.ok()) {
      state_.write([&](State& state) { state.namespaces[name] = *annotations; });
      on_change_();
    } else if (absl::IsUnavailable(annotations.status())) {
      namespaces_read_.write([&name](auto& read) { read.erase(name); });
      return 10s;
    } else {
      spdlog::warn("cannot read the annotations of namespace {}: {}", name, message_of(annotations.status()));
    }
  }
  return kNamespaceLifetime / 5;
}

}  // namespace plimsoll::daemon
