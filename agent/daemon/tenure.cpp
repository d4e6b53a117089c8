#include "agent/daemon/tenure.h"

#include <spdlog/spdlog.h>

#include <cstdlib>

#include "agent/serving/lifecycle.h"
#include "agent/serving/process.h"
#include "agent/serving/web.h"

namespace plimsoll::daemon {
namespace {

constexpr const char* kName = "plimsolld";
// These are the same whatever the settings, so that a DaemonSet and a service can never both act.
constexpr const char* kNodeLock = "/run/plimsoll/node.lock";
constexpr const char* kClaim = "/run/plimsoll/claim.lock";
// In the environment, because that outlasts a fresh start.
constexpr const char* kSteppedDown = "PLIMSOLL_STEPPED_DOWN";

Result<Tenure> take_locks(const Settings& settings) {
  Result<cgroups::File> state = take_lock(settings.state_dir / "lock", kName);
  // A node whose disk is full or has gone read-only needs its guard most, and the other locks keep us single.
  const bool disk_is_ill =
      absl::IsResourceExhausted(state.status()) || absl::IsPermissionDenied(state.status());
  if (!disk_is_ill) RETURN_IF_ERROR(state.status());
  Tenure locks(3);
  ASSIGN_OR_RETURN(locks[0], take_lock(settings.socket.string() + ".lock", kName));
  ASSIGN_OR_RETURN(locks[1], take_lock(kNodeLock, kName));
  if (disk_is_ill) {
    spdlog::error("nothing can be stored for now: {}", message_of(state.status()));
  } else {
    locks[2] = std::move(*state);
  }
  return locks;
}

}  // namespace

Result<Tenure> take_tenure(const Settings& settings) {
  if (!settings.handover) return take_locks(settings);
  const bool stepped_down = std::getenv(kSteppedDown) != nullptr;
  Result<cgroups::File> claim;
  std::optional<Result<std::unique_ptr<WebServer>>> monitoring;
  do {
    if (!claim.ok()) claim = take_lock(kClaim, kName);
    Result<Tenure> tenure = claim.ok() ? take_locks(settings) : claim.status();
    if (!absl::IsAlreadyExists(tenure.status())) {
      ::unsetenv(kSteppedDown);
      return tenure;
    }
    // It takes the node back only if that falls free.
    if (stepped_down) claim = tenure.status();
    if (monitoring) continue;
    spdlog::info("standing by: {}", message_of(tenure.status()));
    // A rolling update goes on once the new daemon is ready. Until then the old one must stay, and look well.
    monitoring =
        serve_monitoring(settings.metrics_address,
                         {[] { return "plimsoll_armed 0\n"; }, [] { return absl::OkStatus(); },
                          [ready = stepped_down ? absl::OkStatus() : tenure.status()] { return ready; }});
  } while (Lifecycle::sleep(stepped_down ? 500ms : 20ms));
  return absl::CancelledError();
}

bool must_step_down(const Settings& settings) {
  const auto is_claimed = [] { return absl::IsAlreadyExists(take_lock(kClaim, kName).status()); };
  // A daemon that stands by holds the claim too, but only for a moment.
  if (!settings.handover || !is_claimed()) return false;
  std::this_thread::sleep_for(50ms);
  if (!is_claimed()) return false;
  spdlog::info("stepping down for a newer daemon");
  return true;
}

void note_stepping_down() { ::setenv(kSteppedDown, "1", 1); }

}  // namespace plimsoll::daemon
