#pragma once

// One change to one pod, and what came of it.

#include <cstdint>

#include "agent/aggregator/vpa/need.h"

namespace plimsoll::aggregator::vpa {

// A resize that a daemon has been asked for.
struct Order {
  std::string node;
  std::string pod_uid;
  std::uint64_t revision = 0;
  resize::Recommendation recommendation;
  bool allow_restart = false;
};

// What a daemon said to an order.
struct Answer {
  Sizes sizes;
  WallTime time;
  std::string reason;
  std::string message;
};

// The latest change to one pod.
struct Attempt {
  // How long a changed pod is watched, and is not given the same size again.
  static constexpr Duration kWatch = 15min;
  static constexpr Duration kLongestStart = 10min;
  static constexpr Duration kRetry = 15s;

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

  bool is_leaving() const { return stage == Stage::kEvicting || stage == Stage::kEvicted; }
  // What has gone wrong with the pod since, or null. `settle` is how long a running pod may be unready.
  const char* trouble_of(const Replica& replica, Duration settle, WallTime now) const;
  // Whether the daemon may be asked for `wanted` after this.
  bool allows_order(const Sizes& wanted, WallTime now) const;
  // It was refused for a fault that may soon pass.
  bool met_an_outage() const;
  // A new pod could have what this one was refused.
  bool cannot_fit() const;
  bool lacked_room() const;
};

}  // namespace plimsoll::aggregator::vpa
