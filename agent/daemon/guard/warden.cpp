#include "agent/daemon/guard/warden.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "cgroups/brake.h"
#include "cgroups/hierarchy.h"

namespace plimsoll::daemon {

Result<Warden> Warden::start() {
  static_assert(std::atomic<Time>::is_always_lock_free);
  void* shared =
      ::mmap(nullptr, sizeof(std::atomic<Time>), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  std::array<int, 2> ends{};
  if (shared == MAP_FAILED || ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return cgroups::errno_status("cannot prepare the warden");
  }
  auto* heartbeat = new (shared) std::atomic<Time>();
  const pid_t child = ::fork();
  if (child < 0) return cgroups::errno_status("cannot start the warden");
  ::close(ends[child == 0 ? 0 : 1]);
  Warden warden(heartbeat, cgroups::File(ends[child == 0 ? 1 : 0]));
  if (child == 0) warden.keep_watch();
  return warden;
}

bool Warden::is_alive() const { return !wait_for_hangup({}); }

bool Warden::wait_for_hangup(Duration timeout) const {
  pollfd hangup{.fd = lifeline_.descriptor(), .events = POLLIN};
  return ::poll(&hangup, 1, static_cast<int>(timeout / 1ms)) > 0;
}

void Warden::keep_watch() const {
  ::prctl(PR_SET_NAME, "plimsoll-warden");
  // A service manager or a terminal signals both processes, and this one must go last.
  for (const int number : {SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGTSTP}) std::signal(number, SIG_IGN);
  for (;;) {
    const Duration until_hung = heartbeat_->load() + kHung - Clock::now();
    const bool daemon_gone = wait_for_hangup(until_hung > 0s ? until_hung + 1ms : 1s);
    // A daemon that never ran its guard set no brake. Any that there are belong to another.
    const bool guard_has_run = heartbeat_->load() != Time{};
    if (guard_has_run && (daemon_gone || !guard_is_running()))
      cgroups::release_all_brakes(cgroups::kMountPoint);
    if (daemon_gone) ::_exit(0);
  }
}

}  // namespace plimsoll::daemon
