#pragma once

// What can be known of a pod without the API server.

#include <string>

#include "agent/daemon/discovery/runtime_view.h"
#include "agent/model/pod.h"
#include "agent/resize/history.h"
#include "cgroups/hierarchy.h"

namespace plimsoll::daemon {

// Whether the functions here read a sandbox annotation of this name.
bool is_read_annotation(const std::string& key);

bool made_by_kubelet(const cri::Sandbox& sandbox);
bool is_static(const cri::Sandbox& sandbox);

// A name and a class at most. Its priority is unknown, so it is never evicted.
Pod unknown_pod(const cgroups::PodCgroup& cgroup, const cri::Sandbox* sandbox);

// A pod that the runtime alone runs. The runtime has no place for a memory request, so that comes from our
// own resizes in `histories`, or else from an annotation.
Pod runtime_pod(const cgroups::PodCgroup& cgroup, const cri::Sandbox& sandbox, const RuntimeState& runtime,
                const resize::Histories& histories);

}  // namespace plimsoll::daemon
