#pragma once

// Which VPAs Plimsoll acts on, and which pods are theirs.

#include <map>
#include <vector>

#include "agent/aggregator/cluster/state.h"
#include "agent/aggregator/vpa/overview.h"

namespace plimsoll::aggregator::vpa {

// Users see these names, as conditions and as Events' reasons.
namespace remark {
inline constexpr const char* kNotAdopted = "NotAdopted";
inline constexpr const char* kStandingDown = "StandingDown";
inline constexpr const char* kUnsupported = "ConfigUnsupported";
inline constexpr const char* kNoPods = "NoPodsMatched";
inline constexpr const char* kOverlap = "Overlap";
inline constexpr const char* kLeftToHpa = "LeftToHpa";
inline constexpr const char* kCapped = "Capped";
inline constexpr const char* kHalted = "RolloutHalted";
inline constexpr const char* kNotResized = "NotResized";
inline constexpr const char* kNotRecreated = "NotRecreated";
inline constexpr const char* kInactive = "Inactive";
}  // namespace remark

// Keeps the first for each reason.
void add_remark(std::vector<Remark>& remarks, const char* reason, std::string message);

// For this long after somebody else has written a recommendation, it is theirs.
inline constexpr Duration kOthersTurn = 10min;

struct Stance {
  bool adopted = false;
  bool recommending = false;
  bool applying = false;
  std::vector<Remark> remarks;
};

Stance stance_on(const kube::Vpa& vpa, const cluster::State& state, bool adopt_all, WallTime now);

// An index of one namespace's VPAs, which it must not outlive.
class Claims {
 public:
  Claims(const cluster::Namespace& space, bool adopt_all);

  // Every VPA that targets the pod, oldest first.
  std::vector<const kube::Vpa*> on(const cluster::Blueprint& pod) const;
  // The first of them that may change it, or null.
  const kube::Vpa* governor(const std::vector<const kube::Vpa*>& claimants) const;

 private:
  const cluster::Namespace& space_;
  const bool adopt_all_;
  std::map<std::string, std::vector<const kube::Vpa*>> by_target_;
};

}  // namespace plimsoll::aggregator::vpa
