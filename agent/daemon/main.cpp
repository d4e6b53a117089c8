#include <spdlog/spdlog.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/daemon/guard/realtime.h"
#include "agent/daemon/serve/metrics.h"
#include "agent/daemon/serve/service.h"
#include "agent/serving/logging.h"
#include "agent/serving/process.h"

namespace plimsoll::daemon {
namespace {

constexpr int kFailed = 1;
constexpr int kBadSetting = 2;

int fail(const Status& status, int exit_code) {
  fmt::print(stderr, "plimsolld: {}\n", message_of(status));
  return exit_code;
}

Status run(const Settings& settings, std::optional<kube::Credentials> credentials) {
  RETURN_IF_ERROR(cgroups::require_unified(cgroups::kMountPoint));
  if (::geteuid() != 0)
    return absl::PermissionDeniedError("it must run as root, to signal pods and write their cgroups");
  ::umask(0077);
  prepare_process();
  cgroups::see_files_as_init_does();
  // Before the locks, which it must not inherit.
  ASSIGN_OR_RETURN(const Warden warden, Warden::start());
  ASSIGN_OR_RETURN(const cgroups::File state_lock, take_lock(settings.state_dir / "lock", "plimsolld"));
  ASSIGN_OR_RETURN(const cgroups::File socket_lock,
                   take_lock(settings.socket.string() + ".lock", "plimsolld"));

  block_stop_signals();
  start_logging(settings.log_json, settings.log_level);

  Daemon daemon(settings, std::move(credentials), warden);
  ASSIGN_OR_RETURN(const auto service, Service::start(daemon));
  // A busy port is no reason to leave the node unguarded.
  const auto metrics = serve_metrics(daemon);
  if (!metrics.ok()) spdlog::error("{}", message_of(metrics.status()));
  wait_for_stop_signal();
  daemon.stopping.request_stop();
  return absl::OkStatus();
}

int start(int argc, const char* const* argv) {
  const Result<Invocation> invocation = parse_invocation(argc, argv);
  if (!invocation.ok()) return fail(invocation.status(), kBadSetting);
  if (!invocation->output.empty()) {
    fmt::print("{}", invocation->output);
    return 0;
  }
  const Settings& settings = invocation->settings;
  const auto credentials = find_credentials(settings);
  if (!credentials.ok()) return fail(within("kubeconfig", credentials.status()), kBadSetting);
  if (const auto kubelet = kube::load_kubelet_config(kubelet_sources(settings, {})); !kubelet.ok()) {
    return fail(within("kubelet-config", kubelet.status()), kBadSetting);
  }
  if (invocation->check_only) {
    fmt::print("The configuration is valid.\n");
    return 0;
  }
  const Status status = run(settings, *credentials);
  spdlog::shutdown();
  return status.ok() ? 0 : fail(status, kFailed);
}

}  // namespace
}  // namespace plimsoll::daemon

int main(int argc, char** argv) { return plimsoll::daemon::start(argc, argv); }
