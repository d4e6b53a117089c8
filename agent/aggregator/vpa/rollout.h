#pragma once

// Brings one VPA's running pods to their size: which pod, when, and whether in place or by recreation.

#include <cstdint>

#include "agent/aggregator/vpa/need.h"
#include "agent/aggregator/vpa/options.h"

namespace plimsoll::aggregator::vpa {

// A rate, of which ten seconds' worth may be saved up.
class RateLimit {
 public:
  explicit RateLimit(int per_minute) : per_second_(per_minute / 60.0) {}
  bool take(WallTime now);

 private:
  double per_second_;
  double saved_ = 0;
  WallTime counted_;
};

// What all rollouts share.
struct Budget {
  RateLimit resizes;
  RateLimit recreations;
  std::uint64_t last_revision = 0;
};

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

// A resize that a daemon has been asked for.
struct Order {
  std::string node;
  std::string pod_uid;
  std::uint64_t revision = 0;
  resize::Recommendation recommendation;
  bool allow_restart = false;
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
  // How long a changed pod is watched, and is not given the same size again.
  static constexpr Duration kWatch = 15min;
  static constexpr Duration kHalt = 1h;

  Step advance(const Situation& situation, Budget& budget);

  // The last three are as in a TargetOutcome.
  void note_outcome(const Order& order, std::string_view outcome, const std::string& reason,
                    const std::string& message, WallTime now);
  void note_eviction(const std::string& pod_uid, const Status& status, WallTime now);

 private:
  class Turn;

  // What a daemon said to an order.
  struct Answer {
    Sizes sizes;
    WallTime time;
    std::string reason;
    std::string message;
  };

  // The latest change to one pod.
  struct Attempt {
    enum class Stage { kOrdered, kRefused, kEvicting, kEvicted, kWatched };
    Stage stage = Stage::kRefused;
    WallTime since;
    Sizes sizes;
    // The pod as it was before.
    std::shared_ptr<const cluster::Blueprint> blueprint;
    Order order;
    Answer answer;
    std::string eviction_problem;

    // Other pods wait for it.
    bool holds_up = false;
    // The pod was well, so trouble is the change's fault. These are its figures from then.
    bool judged = false;
    int restarts = 0;
    WallTime last_shortage;
    double throttled = 0;
    // It has to start, as a new pod or after a restart that its resizePolicy asks for.
    bool starts = false;
    std::optional<WallTime> ready_since;
  };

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
