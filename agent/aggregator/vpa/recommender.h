#pragma once

// The status that Plimsoll writes where it is a VPA's recommender.

#include "agent/aggregator/vpa/stance.h"
#include "agent/recommend/estimator.h"

namespace plimsoll::aggregator::vpa {

inline constexpr const char* kProvided = "RecommendationProvided";

// What is known of one container of one of the VPA's workloads.
struct Evidence {
  std::string container;
  // As its owner wrote them.
  Resources resources;
  // The target that the VPA had when Plimsoll took over. It may rest on a longer history than ours.
  Amounts inherited;
  recommend::Advice advice;
};

// Where workloads share a container's name, the largest advice counts. No container is advised more than a
// node holds.
kube::VpaStatus recommend_for(const kube::Vpa& vpa, const std::vector<Evidence>& evidence,
                              const Amounts& largest_node, double probation_days);

// The same status with a condition for each remark. A condition that is present already keeps its time.
kube::VpaStatus with_remarks(kube::VpaStatus status, const std::vector<Remark>& remarks,
                             const kube::VpaStatus& present, WallTime now);

}  // namespace plimsoll::aggregator::vpa
