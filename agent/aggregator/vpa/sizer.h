#pragma once

// From the recommendation in a VPA's status to the size that one pod should have.

#include <set>

#include "agent/aggregator/vpa/stance.h"
#include "agent/resize/recommendation.h"

namespace plimsoll::aggregator::vpa {

// Requests, by container.
using Sizes = std::map<std::string, Amounts>;

Sizes without_empty(Sizes sizes);

// How far a pod is from a size.
struct Drift {
  // A request is missing, or outside the recommendation's bounds.
  bool out_of_bounds = false;
  // The largest change, as a share of the present request.
  double largest = 0;
  // By resource.
  std::set<std::string> raised;
  std::set<std::string> lowered;
};

struct Boost {
  // Containers that have their boost still, and should.
  std::set<std::string> running;
  // The CPU that those whose time is up return to.
  Sizes over;
};

struct NewPod {
  // Whole resources, of only the containers that change.
  ResourcesByContainer resources;
  Annotations annotations;
};

// It must outlive neither the VPA nor its namespace.
class Sizer {
 public:
  // `owners` are the controllers of the pods that it will be asked about, which an HPA may scale.
  Sizer(const kube::Vpa& vpa, const cluster::Namespace& space, const std::set<std::string>& owners);

  // Within the container policies and LimitRanges, and without what an HPA scales on. Empty in mode Off.
  Sizes sizes(const Pod& pod) const;
  // The same, with the start-up boost.
  NewPod admit(const Pod& pod) const;
  Boost boost_of(const cluster::PodState& state, WallTime now) const;

  resize::Recommendation recommendation(const Sizes& sizes) const;
  Pod resized(const Pod& pod, const Sizes& sizes) const;
  Drift drift(const Pod& pod, const Sizes& sizes) const;

  // What keeps the pod from the recommended size. `starved` says that it has just been OOM-killed.
  void explain(const Pod& pod, bool starved, std::vector<Remark>& remarks) const;

 private:
  struct Hold {
    cluster::Scaler::Metric metric;
    std::string scaler;
  };

  bool is_held(const std::string& container, std::string_view resource) const;
  std::optional<kube::CpuBoost> boost_for(const Container& container) const;
  Sizes recommended(const Pod& pod) const;
  Sizes within_limit_ranges(const Pod& pod, Sizes sizes) const;

  const kube::Vpa& vpa_;
  std::vector<cluster::Bounds> bounds_;
  std::vector<Hold> holds_;
};

// What the webhook makes of a pod, by whichever VPA governs it.
NewPod size_at_creation(const cluster::Blueprint& pod, const cluster::State& state, bool adopt_all,
                        WallTime now);

}  // namespace plimsoll::aggregator::vpa
