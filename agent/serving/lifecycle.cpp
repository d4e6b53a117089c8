#include "agent/serving/lifecycle.h"

#include <spdlog/spdlog.h>
#include <sys/wait.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "cgroups/file.h"

namespace plimsoll {
namespace {

sigset_t set_of(std::initializer_list<int> numbers) {
  sigset_t signals;
  ::sigemptyset(&signals);
  for (const int number : numbers) ::sigaddset(&signals, number);
  return signals;
}

// The signal, or a negative number once the time is over.
int wait_for(std::initializer_list<int> numbers, Duration timeout) {
  const sigset_t signals = set_of(numbers);
  const timespec time{timeout / 1s, timeout % 1s / 1ns};
  const int received = ::sigtimedwait(&signals, nullptr, &time);
  if (received == SIGTERM || received == SIGINT) spdlog::info("stopping on SIG{}", ::sigabbrev_np(received));
  return received;
}

}  // namespace

Lifecycle::Lifecycle(std::filesystem::path watched_file, std::function<Status()> check_settings)
    : watched_file_(std::move(watched_file)), check_settings_(std::move(check_settings)) {
  const sigset_t signals = set_of({SIGTERM, SIGINT, SIGHUP});
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  file_has_changed();
}

bool Lifecycle::sleep(Duration duration) { return wait_for({SIGTERM, SIGINT}, duration) < 0; }

// Kubelet replaces a ConfigMap's file by swapping a link above it, so the contents are all that can be
// trusted.
bool Lifecycle::file_has_changed() {
  if (watched_file_.empty()) return false;
  const std::string contents = cgroups::read_file(watched_file_).value_or("");
  return std::exchange(contents_, contents) != contents;
}

void Lifecycle::serve(const Hooks& hooks) {
  for (bool announced = false;;) {
    if (!announced && hooks.ready()) {
      ::sd_notify(0, "READY=1");
      announced = true;
    }
    if (hooks.alive()) ::sd_notify(0, "WATCHDOG=1");
    const int received = wait_for({SIGTERM, SIGINT, SIGHUP}, announced ? 3000ms : 20ms);
    if (received == SIGTERM || received == SIGINT) break;
    reloading_ = hooks.must_restart();
    if (reloading_) break;
    if (!file_has_changed() && received != SIGHUP) continue;
    const Status status = check_settings_();
    reloading_ = status.ok();
    if (reloading_) break;
    hooks.on_bad_settings("The old settings stay: " + message_of(status));
  }
  if (reloading_) spdlog::info("starting afresh");
  ::sd_notify(0, reloading_ ? "RELOADING=1" : "STOPPING=1");
}

Status Lifecycle::finish(const char* const* argv) const {
  // A child's last work must not overlap with what follows us.
  while (::wait(nullptr) > 0) {
  }
  if (!reloading_) return absl::OkStatus();
  ::execvp(argv[0], const_cast<char* const*>(argv));
  return cgroups::errno_status(fmt::format("cannot run {} again", argv[0]));
}

}  // namespace plimsoll
