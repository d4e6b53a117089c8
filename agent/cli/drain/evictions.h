#pragma once

// Asks for evictions wave by wave, and waits for the pods to go.

#include <functional>

#include "agent/drain/rules.h"
#include "agent/kube/http.h"

namespace plimsoll::drain {

struct Manner {
  Rules rules;
  // Unset for each pod's own.
  std::optional<int> grace_seconds;
  std::optional<Duration> timeout;
  int page_size = 500;
};

struct Reply {
  enum Kind { kAccepted, kHeldByBudget, kTryAgain, kTrouble, kRefused };
  Kind kind = kAccepted;
  std::string why;
  Duration retry_after{};
};

// It names the pod's UID, so that it cannot hit a later pod of the same name.
Reply ask_to_leave(kube::Http& api, const Pod& pod, const Manner& manner, bool dry_run);

struct Eviction {
  enum Stage { kNotAsked, kHeld, kTerminating, kGone, kOverdue, kFailed };

  const Pod* pod = nullptr;
  Stage stage = kNotAsked;
  // Why it is held, or has failed.
  std::string why;
};

// `pods` are in the order of eviction. It returns when each is gone or has failed, or at the timeout.
// `changed` hears of each step.
std::vector<Eviction> evict(kube::Http& api, const Cluster& cluster, const std::vector<const Pod*>& pods,
                            const Manner& manner, const std::function<void(const Eviction&)>& changed);

}  // namespace plimsoll::drain
