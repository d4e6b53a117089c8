#include <malloc.h>
#include <spdlog/spdlog.h>

#include "agent/aggregator/access/certificates.h"
#include "agent/aggregator/adapters/registration.h"
#include "agent/aggregator/dashboard/dashboard.h"
#include "agent/aggregator/prometheus/importer.h"
#include "agent/aggregator/serve/metrics.h"
#include "agent/aggregator/serve/service.h"
#include "agent/serving/launch.h"
#include "agent/serving/logging.h"
#include "agent/serving/process.h"

namespace plimsoll::aggregator {
namespace {

constexpr const char* kName = "plimsoll-aggregator";

Result<std::unique_ptr<WebServer>> serve_dashboard(Aggregator& aggregator, const report::Surveyor& surveyor) {
  const Settings& settings = aggregator.settings;
  const Fleet& fleet = aggregator.fleet;
  return dashboard::serve(
      settings.dashboard_address,
      {.history = aggregator.history,
       .surveyor = surveyor,
       .vpas = aggregator.vpas(),
       .chart_step = settings.chart_step,
       .is_connected = [&fleet](const std::string& node) { return fleet.is_connected(node); },
       .notice = [&fleet] { return fleet.dry_run()  ? "dry run"
                                   : fleet.paused() ? "paused"
                                                    : ""; }},
      [&aggregator](const std::string& authorization) {
        if (aggregator.settings.dashboard_anonymous) return absl::OkStatus();
        return aggregator.gate.admit({.authorization = authorization}, Privilege::kRead).status();
      });
}

std::unique_ptr<prometheus::Importer> start_import(const Settings& settings, History& history) {
  if (settings.prometheus_url.empty()) return nullptr;
  const kube::Credentials source{.server = settings.prometheus_url,
                                 .authority = {.file = settings.prometheus_ca},
                                 .token_file = settings.prometheus_token_file,
                                 .peer = "Prometheus"};
  return std::make_unique<prometheus::Importer>(history, source, settings.prometheus_selector);
}

// One that a crash left must not stay unavailable if this start fails too.
void withdraw_old_api_service(const Settings& settings, const std::optional<kube::Credentials>& credentials) {
  if (!credentials || settings.metrics_api_address.host.empty()) return;
  kube::Http api(*credentials);
  adapters::Registration(api, settings.namespace_name).withdraw().IgnoreError();
}

// The name for which the command line asks a certificate, if it does.
std::optional<std::string> name_to_certify(const SettingsFile& given) {
  if (given.contains("certify")) return std::string(kNodePrefix) + given.at("certify");
  if (given.contains("certify-keda") && settings::boolean(given.at("certify-keda")).value_or(false))
    return kKedaName;
  return std::nullopt;
}

Status run(const Settings& settings, const std::optional<kube::Credentials>& credentials,
           Lifecycle& lifecycle) {
  const auto lock = take_lock(settings.state_dir / "lock", kName);
  if (!lock.ok()) return within("state-dir", lock.status());
  start_logging(settings.log_json, settings.log_level);
  release_idle_tls_buffers();
  withdraw_old_api_service(settings, credentials);

  ASSIGN_OR_RETURN(Secrets secrets, prepare_secrets(settings));
  ASSIGN_OR_RETURN(const auto history,
                   History::open({settings.state_dir / "history.sqlite", settings.retention,
                                  settings.chart_step, settings.estimator}));
  Aggregator aggregator(settings, credentials, std::move(secrets), *history);
  const report::Surveyor surveyor(
      *history, aggregator.vpas(),
      {settings.cpu_price, settings.memory_price, settings.currency, settings.probation_days});
  ASSIGN_OR_RETURN(const auto service, Service::start(aggregator, surveyor));
  ASSIGN_OR_RETURN(const auto pages, serve_dashboard(aggregator, surveyor));
  const auto importer = start_import(settings, *history);
  // Last, so that it is ready only when all the rest listens.
  ASSIGN_OR_RETURN(const auto metrics, serve_metrics(aggregator));
  lifecycle.serve({.on_bad_settings = [](const std::string& why) { spdlog::error("{}", why); }});
  return absl::OkStatus();
}

Result<Launch> configure(int argc, const char* const* argv) {
  const settings::Program program{
      kName,
      "Plimsoll's aggregator: keeps the nodes' history, recommends sizes and serves the dashboard.",
      "  plimsoll-aggregator --state-dir ./state\n"
      "  plimsoll-aggregator --kubeconfig ~/.kube/config --state-dir ./state --dry-run\n"
      "  plimsoll-aggregator --state-dir ./state --certify node-1 >node-1.pem",
      {{"certify", "NODE", "", "Print a certificate and key for that node's daemon, and exit.",
        [](std::string_view text) { return host_name(text).status(); }},
       {"certify-keda", "SWITCH", "", "Print a certificate and key for KEDA, and exit.",
        [](std::string_view text) { return settings::boolean(text).status(); }}}};
  ASSIGN_OR_RETURN(const auto line,
                   settings::parse_command_line(program, settings_table().declared(), argc, argv));
  ASSIGN_OR_RETURN(const Settings chosen, settings_table().over_defaults(line.given));
  if (!line.output.empty()) return Launch{.answer = [text = line.output] { return text; }};
  if (const auto name = name_to_certify(line.given))
    return Launch{.answer = [=] { return certify(chosen, *name); }};
  const auto credentials = kube::find_credentials({.kubeconfig = chosen.kubeconfig});
  if (!credentials.ok()) return within("kubeconfig", credentials.status());
  if (!*credentials && !(chosen.metrics_api_address.host.empty() && chosen.keda_address.host.empty()))
    return invalid("metrics-api-address and keda-address need a cluster: set kubeconfig");
  RETURN_IF_ERROR(check_given_secrets(chosen));
  return Launch{.check_only = line.check_only,
                .watched_file = line.watched_file,
                .run = [=](Lifecycle& lifecycle) { return run(chosen, *credentials, lifecycle); }};
}

}  // namespace
}  // namespace plimsoll::aggregator

int main(int argc, char** argv) {
  namespace aggregator = plimsoll::aggregator;
  // Each arena keeps its own peak, and this process is too idle for threads to queue at one.
  ::mallopt(M_ARENA_MAX, 1);
  return plimsoll::launch(aggregator::kName, argv, [=] { return aggregator::configure(argc, argv); });
}
