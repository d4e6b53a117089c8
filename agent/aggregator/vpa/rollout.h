#pragma once

// Brings one VPA's running pods to their size: which pod, when, and whether in place or by recreation.

#include "agent/aggregator/vpa/attempt.h"
#include "agent/aggregator/vpa/budget.h"
#include "agent/aggregator/vpa/options.h"

namespace plimsoll::aggregator::vpa {

struct Situation {
  const kube::Vpa& vpa;
  const Sizer& sizer;
  const Options& options;
  std::vector<Replica> replicas;
  // As the target's spec has it.
  int wanted_replicas = 0;
  // The most of each resource that any node can hold.
  Amounts largest_node;
  bool webhook_ready = false;
  // If not, no pod is restarted or recreated for it.
  bool lasting_advice = false;
  // If not, the pods are only counted.
  bool acting = false;
  WallTime now;
};

struct Recreation {
  const Replica* replica = nullptr;
  std::string why;
};

struct Step {
  // All that are still to be answered.
  std::vector<Order> orders;
  // New ones. Each must be answered with `note_eviction`.
  std::vector<Recreation> recreations;
  int pods_to_resize = 0;
  // Some pod can take its size only by being restarted or replaced.
  bool fails_in_place = false;
  std::vector<Remark> remarks;
  // Look again after this, even if nothing changes.
  Duration wait = 1min;
};

class Rollout {
 public:
  static constexpr Duration kHalt = 1h;

  Step advance(const Situation& situation, Budget& budget);

  // The last three are as in a TargetOutcome.
  void note_outcome(const Order& order, std::string_view outcome, const std::string& reason,
                    const std::string& message, WallTime now);
  void note_eviction(const std::string& pod_uid, const Status& status, WallTime now);

 private:
  class Turn;

  struct Stop {
    WallTime until;
    std::string why;
  };

  // By pod UID.
  std::map<std::string, Attempt> attempts_;
  // While replacements are awaited: the pods that are none.
  std::set<std::string> known_;
  // A pod has taken the change well, so several may go at once.
  bool proven_ = false;
  int generation_ = 0;
  Stop halt_;
  Stop no_recreation_;
  WallTime next_eviction_;
};

}  // namespace plimsoll::aggregator::vpa
