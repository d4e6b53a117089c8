#include <spdlog/spdlog.h>
#include <unistd.h>

#include "agent/daemon/guard/realtime.h"
#include "agent/daemon/serve/metrics.h"
#include "agent/daemon/serve/service.h"
#include "agent/daemon/tenure.h"
#include "agent/serving/launch.h"
#include "agent/serving/logging.h"

namespace plimsoll::daemon {
namespace {

Status run(const Settings& settings, const std::optional<kube::Credentials>& credentials,
           Lifecycle& lifecycle, bool& stepping_down) {
  RETURN_IF_ERROR(cgroups::require_unified(cgroups::kMountPoint));
  if (::geteuid() != 0)
    return absl::PermissionDeniedError("it must run as root, to signal pods and write their cgroups");
  prepare_process();
  cgroups::see_files_as_init_does();
  // Before the locks, which it must not inherit.
  ASSIGN_OR_RETURN(const Warden warden, Warden::start());
  start_logging(settings.log_json, settings.log_level);
  // Loading and unloading these is most of a start and of a stop, so a handover waits for neither.
  const LoadedProbes probes = load_probes(settings, credentials.has_value());
  const Result<Tenure> tenure = take_tenure(settings);
  if (!tenure.ok()) return absl::IsCancelled(tenure.status()) ? absl::OkStatus() : tenure.status();

  Daemon daemon(settings, credentials, warden, probes);
  ASSIGN_OR_RETURN(const auto service, Service::start(daemon));
  // A busy port is no reason to leave the node unguarded, nor to stay silent once it is free.
  auto metrics = serve_metrics(daemon);
  if (!metrics.ok()) spdlog::error("{}", message_of(metrics.status()));
  const auto is_alive = [&] {
    if (!metrics.ok()) metrics = serve_metrics(daemon);
    return warden.guard_is_running();
  };
  lifecycle.serve({.ready =
                       [&, logged = false]() mutable {
                         if (daemon.armed() && !std::exchange(logged, true)) spdlog::info("armed");
                         return logged;
                       },
                   .alive = is_alive,
                   .must_restart = [&] { return stepping_down = must_step_down(settings); },
                   .on_bad_settings =
                       [&daemon](const std::string& why) {
                         daemon.recorder.record(kind::kReloadRefused, nullptr, why);
                       }});
  daemon.stopping.request_stop();
  return absl::OkStatus();
}

Result<Launch> configure(int argc, const char* const* argv) {
  ASSIGN_OR_RETURN(const Invocation invocation, parse_invocation(argc, argv));
  if (!invocation.output.empty()) return Launch{.answer = [text = invocation.output] { return text; }};
  const Settings& settings = invocation.settings;
  const auto credentials = find_credentials(settings);
  if (!credentials.ok()) return within("kubeconfig", credentials.status());
  if (const auto kubelet = kube::load_kubelet_config(kubelet_sources(settings, {})); !kubelet.ok())
    return within("kubelet-config", kubelet.status());
  const auto stepping_down = std::make_shared<bool>(false);
  return Launch{
      .check_only = invocation.check_only,
      .watched_file = invocation.watched_file,
      .run = [=](Lifecycle& lifecycle) { return run(settings, *credentials, lifecycle, *stepping_down); },
      .after_run =
          [=] {
            if (*stepping_down) note_stepping_down();
          }};
}

}  // namespace
}  // namespace plimsoll::daemon

int main(int argc, char** argv) {
  return plimsoll::launch("plimsolld", argv, [=] { return plimsoll::daemon::configure(argc, argv); });
}
