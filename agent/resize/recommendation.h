#pragma once

// Turns a VerticalPodAutoscaler's recommendation into a safe wish for one pod.

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "agent/resize/history.h"
#include "agent/resize/plan.h"

namespace plimsoll::resize {

struct Target {
  std::optional<Millicores> cpu;
  std::optional<Bytes> memory;
  bool requests_only = false;

  bool operator==(const Target&) const = default;
};

struct Recommendation {
  std::string namespace_name;
  std::string name;
  // KIND/NAME.
  std::string workload;
  std::map<std::string, Target> containers;

  bool operator==(const Recommendation&) const = default;
};

struct Wish {
  ResourcesByContainer resources;
  // Where and why the wish departs from what was asked.
  std::vector<std::string> notes;
};

// The one that targets the pod's workload; or the only one in its namespace, unless that plainly targets
// another.
Result<const Recommendation*> recommendation_for(const Pod& pod, std::span<const Recommendation> all);

Result<Wish> follow(const Recommendation& recommendation, const Pod& pod, const Histories& histories,
                    const Peaks& peaks);

// The same for a pod that has yet to start, whose memory limits can fall as well.
Wish size_new_pod(const Recommendation& recommendation, const Pod& pod);

}  // namespace plimsoll::resize
