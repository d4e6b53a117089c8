#pragma once

#include <map>
#include <string>

#include "agent/model/pod.h"

namespace plimsoll::resize {

enum class Cause { kManual, kRecommendation, kRescue, kCpuRelief };

// Where one container's resources came from, so that automatic changes never build on one another.
struct History {
  // As a person last set them. Recommendations keep this ratio of limit to request.
  Resources original;
  // The same, with recommendations. Ceilings multiply this, and a relieved CPU limit returns to it.
  Resources resting;
  // What the spec held when we last looked.
  Resources latest;

  bool operator==(const History&) const = default;
};

using Histories = std::map<std::string, History>;

// A history for each container of `pod`. What has changed since `known` was somebody else's doing, and counts
// as set by a person.
Histories catch_up(const Histories& known, const Pod& pod);

// Notes that we changed the containers to `to`.
void note_resize(Histories& histories, Cause cause, const ResourcesByContainer& to);

}  // namespace plimsoll::resize
