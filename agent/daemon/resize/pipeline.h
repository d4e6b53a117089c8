#pragma once

#include <array>
#include <atomic>
#include <functional>

#include "agent/daemon/resize/execution.h"
#include "agent/resize/recommendation.h"

namespace plimsoll::daemon {

struct Order {
  std::string pod_uid;
  resize::Cause cause = resize::Cause::kManual;
  // Called with the pod as it is once its turn has come.
  std::function<Result<resize::Wish>(const Pod&, const resize::Histories&, const resize::Peaks&)> wish;
  bool dry_run = false;
  bool allow_restart = false;
};

// The one way in which a pod's resources change, whoever asks. Calls block, may come from any thread, and
// take turns for each pod. Each first finishes whatever the pod has left over.
class Pipeline {
 public:
  explicit Pipeline(ResizeParts parts) : parts_(std::move(parts)) {}

  Outcome resize(const Order& order);

  // Records limits that the guard has lifted, and finishes a resize that was interrupted.
  void settle(const std::string& pod_uid);

  // Finds out whether a lift to `ceiling` would be allowed, and stores the answer. A failure is no answer.
  Status admit_rescue(const std::string& pod_uid, const std::string& container, Bytes ceiling);

  std::uint64_t count(Outcome::End end) const { return counts_[static_cast<std::size_t>(end)]; }

 private:
  struct Turn;

  Result<Turn> take_turn(const std::string& pod_uid) const;
  Status look_again(Turn& turn) const;
  // Adds the guard's lifts to the pod's intent, and gives that intent. Needs `updating` held.
  std::optional<ResizeIntent> take_up_lifts(const Turn& turn) const;
  void finish_leftovers(Turn& turn);
  Result<Outcome> admit(const Order& order, const Turn& turn) const;
  // Whether the API server must agree before anything grows.
  Result<bool> admit_on_server(const Pod& pod, const resize::Plan& plan) const;
  Outcome carry_out(const Order& order, Turn& turn);
  void report(resize::Cause cause, const Pod& pod, const Outcome& outcome);

  const ResizeParts parts_;
  std::array<std::atomic<std::uint64_t>, 6> counts_{};
};

}  // namespace plimsoll::daemon
