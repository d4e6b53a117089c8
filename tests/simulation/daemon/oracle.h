#pragma once

// Judges each thing that the daemon does to the node, by what is true there. It calls no policy.

#include "tests/simulation/daemon/node.h"

namespace plimsoll::simulation::oracle {

Qos qos_of(const Pod& pod);
// Whether the API server would take these resources.
bool is_valid(const Pod& pod);

// A person or a recommendation wants these, so ceilings may start from them.
void note_asked(SimulatedPod& pod, const ResourcesByContainer& wish);
// Excuses what a daemon cannot know, because it died before it could store it.
void note_crash(Node& node);

void judge_kill(SimulatedPod& pod);
void judge_mark(const SimulatedPod& pod);
void judge_memory_limit(const Cgroup& cgroup, std::int64_t limit);
void judge_cpu_quota(const Cgroup& cgroup, std::int64_t quota);
void judge_record(const SimulatedPod& pod, const ResourcesByContainer& changes, bool dry_run);
void judge_brakes(const Node& node);

// What is stored as unfinished, half evicted, or out of step with its spec. Empty if nothing is.
std::string loose_end(const Node& node);

}  // namespace plimsoll::simulation::oracle
