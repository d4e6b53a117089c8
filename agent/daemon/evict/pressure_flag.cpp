#include "agent/daemon/evict/pressure_flag.h"

#include <spdlog/spdlog.h>

namespace plimsoll::daemon {

void PressureFlag::start() {
  started_ = parts_.cluster != nullptr && !parts_.mode.dry_run;
  if (started_) worker_.start("pressure", [this] { return step(); });
}

void PressureFlag::stop() {
  worker_.stop();
  if (!started_ || (!raised_ && parts_.view.pressure_marks() == kube::PressureMarks{})) return;
  if (const Status status = show(false); !status.ok())
    spdlog::warn("the node keeps our condition and taint until the next start: {}", message_of(status));
}

Status PressureFlag::show(bool pressure) {
  Status status;
  // A conflict means that somebody else changed the node at the same moment.
  for (int tries = 0; tries == 0 || (absl::IsAborted(status) && tries < 3); ++tries) {
    status = parts_.cluster->set_pressure_marks(
        pressure ? kube::PressureMarks{true, parts_.settings.pressure_taint} : kube::PressureMarks{});
  }
  return status;
}

Duration PressureFlag::step() {
  const Time now = Clock::now();
  const Time last = parts_.last_shortage();
  const Duration left = last + parts_.settings.eviction_pressure_transition_period - now;
  const bool pressure = last != Time{} && left > 0s && parts_.mode.acting();
  if (std::exchange(raised_, pressure) != pressure) {
    parts_.recorder.record(
        pressure ? kind::kPressure : kind::kPressureOver, nullptr,
        pressure ? "Memory is short on this node." : "The node is no longer marked as short of memory.");
  }
  const auto wanted =
      pressure ? kube::PressureMarks{true, parts_.settings.pressure_taint} : kube::PressureMarks{};
  if (parts_.view.pressure_marks() == wanted) return pressure ? left : Worker::kUntilPoked;
  if (now >= retry_at_) {
    const Status status = show(pressure);
    if (!status.ok() && problem_.ok())
      spdlog::warn("cannot update the node's condition and taint: {}", message_of(status));
    problem_ = status;
    // After a success, the watch needs a moment to show it.
    retry_at_ = Clock::now() + (absl::IsPermissionDenied(status) ? 1min : 2s);
  }
  return retry_at_ - Clock::now();
}

}  // namespace plimsoll::daemon
