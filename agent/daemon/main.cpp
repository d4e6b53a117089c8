#include <spdlog/spdlog.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/daemon/guard/realtime.h"
#include "agent/daemon/serve/metrics.h"
#include "agent/daemon/serve/service.h"
#include "agent/daemon/tenure.h"
#include "agent/serving/lifecycle.h"
#include "agent/serving/logging.h"

namespace plimsoll::daemon {
namespace {

constexpr int kFailed = 1;
constexpr int kBadSetting = 2;

int fail(const Status& status, int exit_code) {
  fmt::print(stderr, "plimsolld: {}\n", message_of(status));
  return exit_code;
}

// All that a start reads, and can find fault with.
struct Configuration {
  Invocation invocation;
  std::optional<kube::Credentials> credentials;
};

Result<Configuration> configure(int argc, const char* const* argv) {
  ASSIGN_OR_RETURN(const Invocation invocation, parse_invocation(argc, argv));
  if (!invocation.output.empty()) return Configuration{invocation};
  const auto credentials = find_credentials(invocation.settings);
  if (!credentials.ok()) return within("kubeconfig", credentials.status());
  if (const auto kubelet = kube::load_kubelet_config(kubelet_sources(invocation.settings, {})); !kubelet.ok())
    return within("kubelet-config", kubelet.status());
  return Configuration{invocation, *credentials};
}

Status run(const Configuration& configuration, Lifecycle& lifecycle,
           const std::function<Status()>& check_settings, bool& stepping_down) {
  const Settings& settings = configuration.invocation.settings;
  RETURN_IF_ERROR(cgroups::require_unified(cgroups::kMountPoint));
  if (::geteuid() != 0)
    return absl::PermissionDeniedError("it must run as root, to signal pods and write their cgroups");
  ::umask(0077);
  prepare_process();
  cgroups::see_files_as_init_does();
  // Before the locks, which it must not inherit.
  ASSIGN_OR_RETURN(const Warden warden, Warden::start());
  start_logging(settings.log_json, settings.log_level);
  // Loading and unloading these is most of a start and of a stop, so a handover waits for neither.
  const LoadedProbes probes = load_probes(settings, configuration.credentials.has_value());
  const Result<Tenure> tenure = take_tenure(settings);
  if (!tenure.ok()) return absl::IsCancelled(tenure.status()) ? absl::OkStatus() : tenure.status();

  Daemon daemon(settings, configuration.credentials, warden, probes);
  ASSIGN_OR_RETURN(const auto service, Service::start(daemon));
  // A busy port is no reason to leave the node unguarded.
  const auto metrics = serve_metrics(daemon);
  if (!metrics.ok()) spdlog::error("{}", message_of(metrics.status()));
  lifecycle.serve({.ready =
                       [&, logged = false]() mutable {
                         if (daemon.armed() && !std::exchange(logged, true)) spdlog::info("armed");
                         return logged;
                       },
                   .alive = [&warden] { return warden.guard_is_running(); },
                   .must_restart = [&] { return stepping_down = must_step_down(settings); },
                   .check_settings = check_settings,
                   .on_bad_settings =
                       [&daemon](const std::string& why) {
                         daemon.recorder.record(kind::kReloadRefused, nullptr, why);
                       }});
  daemon.stopping.request_stop();
  return absl::OkStatus();
}

int start(int argc, const char* const* argv) {
  const Result<Configuration> configuration = configure(argc, argv);
  if (!configuration.ok()) return fail(configuration.status(), kBadSetting);
  const Invocation& invocation = configuration->invocation;
  if (!invocation.output.empty() || invocation.check_only) {
    fmt::print("{}", invocation.output.empty() ? "The configuration is valid.\n" : invocation.output);
    return 0;
  }
  Lifecycle lifecycle(invocation.watched_file);
  bool stepping_down = false;
  Status status = run(
      *configuration, lifecycle, [=] { return configure(argc, argv).status(); }, stepping_down);
  spdlog::shutdown();
  if (stepping_down) note_stepping_down();
  status.Update(lifecycle.finish(argv));
  return status.ok() ? 0 : fail(status, kFailed);
}

}  // namespace
}  // namespace plimsoll::daemon

int main(int argc, char** argv) { return plimsoll::daemon::start(argc, argv); }
