#include "agent/daemon/evict/pressure_flag.h"

#include <spdlog/spdlog.h>

namespace plimsoll::daemon {
namespace {

std::string explain_change(Pressure pressure, bool raised) {
  constexpr PerPressure<const char*> kShort{{"Memory is", "Disk is", "PIDs are"}};
  constexpr PerPressure<const char*> kOf{{"memory", "disk", "PIDs"}};
  return raised ? fmt::format("{} short on this node.", kShort[pressure])
                : fmt::format("The node is no longer marked as short of {}.", kOf[pressure]);
}

}  // namespace

void PressureFlag::start() {
  started_ = parts_.cluster != nullptr && !parts_.mode.dry_run;
  if (started_) worker_.start("pressure", [this] { return step(); });
}

void PressureFlag::stop() {
  worker_.stop();
  const kube::PressureMarks none;
  if (!started_ || (wanted_ == none && parts_.view.pressure_marks() == none)) return;
  wanted_ = none;
  if (const Status status = show(); !status.ok())
    spdlog::warn("the node keeps our condition and taint until the next start: {}", message_of(status));
}

Status PressureFlag::show() {
  Status status;
  // A conflict means that somebody else changed the node at the same moment.
  for (int tries = 0; tries == 0 || (absl::IsAborted(status) && tries < 3); ++tries)
    status = parts_.cluster->set_pressure_marks(wanted_);
  return status;
}

Duration PressureFlag::step() {
  const Time now = Clock::now();
  Duration until_a_change = Worker::kUntilPoked;
  for (const Pressure pressure : kPressures) {
    const Time last = parts_.last_shortage(pressure);
    const Duration left = last + parts_.settings.eviction_pressure_transition_period - now;
    const bool raised = last != Time{} && left > 0s && parts_.mode.acting();
    if (raised != wanted_[pressure].condition)
      parts_.recorder.record(raised ? kind::kPressure : kind::kPressureOver, nullptr,
                             explain_change(pressure, raised));
    wanted_[pressure] = {raised, raised ? parts_.settings.pressure_taint : ""};
    if (raised) until_a_change = std::min(until_a_change, left);
  }
  if (parts_.view.pressure_marks() == wanted_) return until_a_change;
  if (now >= retry_at_) {
    const Status status = show();
    if (!status.ok() && problem_.ok())
      spdlog::warn("cannot update the node's condition and taint: {}", message_of(status));
    problem_ = status;
    // After a success, the watch needs a moment to show it.
    retry_at_ = Clock::now() + (absl::IsPermissionDenied(status) ? 1min : 2s);
  }
  return retry_at_ - Clock::now();
}

}  // namespace plimsoll::daemon
