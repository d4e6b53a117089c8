#pragma once

#include <deque>

#include "agent/model/snapshot.h"

namespace plimsoll {

inline Pod pod_of(std::vector<Container> containers) {
  Pod pod{.uid = "uid",
          .namespace_name = "shop",
          .name = "web",
          .priority = 0,
          .containers = std::move(containers)};
  pod.qos = derive_qos(pod);
  return pod;
}

inline Pod pod_with(const Resources& resources) { return pod_of({{.name = "app", .resources = resources}}); }

inline constexpr Resources kBurstableSize{.cpu = {100_mCPU, 200_mCPU}, .memory = {64_MiB, 128_MiB}};
inline constexpr Resources kGuaranteedSize{.cpu = {200_mCPU, 200_mCPU}, .memory = {128_MiB, 128_MiB}};

// Builds a snapshot, and owns the pods that it points to.
class Scene {
 public:
  struct Row {
    std::string name;
    Qos qos = Qos::kBestEffort;
    Quantity used;
    Quantity request;
    Quantity growth;
    std::int32_t priority = 0;
  };

  Scene(std::initializer_list<Row> rows) {
    snapshot.time = Time(1h);
    for (const Row& row : rows) add(row);
  }

  PodReading& add(const Row& row) {
    const Pod& pod = pods_.emplace_back(Pod{
        .uid = row.name, .namespace_name = "ns", .name = row.name, .qos = row.qos, .priority = row.priority});
    return snapshot.pods.emplace_back(PodReading{
        .pod = &pod,
        .allowance = {.request = row.request},
        .usage = PodUsage{.held = row.used, .kubelet_use = row.used, .growth_per_second = row.growth}});
  }

  template <class Candidates>
  std::vector<std::string> names(const Candidates& candidates) const {
    std::vector<std::string> names;
    names.reserve(candidates.size());
    for (const auto& candidate : candidates) names.push_back(snapshot.pods[candidate.index].pod->name);
    return names;
  }

  Snapshot snapshot;

 private:
  std::deque<Pod> pods_;
};

}  // namespace plimsoll
