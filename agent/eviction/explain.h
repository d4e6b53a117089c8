#pragma once

// Decisions in plain words.

#include <string>

#include "agent/eviction/victims.h"

namespace plimsoll::eviction {

// Why a pod stands where it does in the order.
std::string explain_rank(const Snapshot& snapshot, const Candidate& candidate, Ranking ranking);

// Why a pod is not in the order at all.
std::string explain_exemption(const PodReading& reading);

// The message on the evicted pod. It begins as kubelet's does, so that existing alerts match it.
std::string explain_eviction(const Snapshot& snapshot, const Decision& decision, const Candidate& victim,
                             Ranking ranking);

std::string explain_shortage(const Shortage& shortage);

// What is short and who is responsible, where no eviction would cure it.
std::string explain_no_cure(const Snapshot& snapshot, const Shortage& shortage);

}  // namespace plimsoll::eviction
