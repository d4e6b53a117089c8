#include <spdlog/spdlog.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "agent/aggregator/dashboard/dashboard.h"
#include "agent/aggregator/prometheus/importer.h"
#include "agent/aggregator/serve/metrics.h"
#include "agent/aggregator/serve/service.h"
#include "agent/serving/lifecycle.h"
#include "agent/serving/logging.h"
#include "agent/serving/process.h"

namespace plimsoll::aggregator {
namespace {

constexpr const char* kName = "plimsoll-aggregator";
constexpr int kFailed = 1;
constexpr int kBadSetting = 2;

int fail(const Status& status, int exit_code) {
  fmt::print(stderr, "{}: {}\n", kName, message_of(status));
  return exit_code;
}

int print(const Result<std::string>& text) {
  if (!text.ok()) return fail(text.status(), kFailed);
  fmt::print("{}", *text);
  return 0;
}

// Each daemon takes a descriptor, and the usual soft limit is 1,024.
void allow_many_connections() {
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &files);
}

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

// All that a start reads, and can find fault with.
struct Configuration {
  settings::CommandLine line;
  Settings chosen;
  std::optional<kube::Credentials> credentials;
};

Status run(const Configuration& configuration, Lifecycle& lifecycle,
           const std::function<Status()>& check_settings) {
  const Settings& settings = configuration.chosen;
  ::umask(0077);
  allow_many_connections();
  const auto lock = take_lock(settings.state_dir / "lock", kName);
  if (!lock.ok()) return within("state-dir", lock.status());
  start_logging(settings.log_json, settings.log_level);

  ASSIGN_OR_RETURN(Secrets secrets, prepare_secrets(settings));
  ASSIGN_OR_RETURN(const auto history,
                   History::open({settings.state_dir / "history.sqlite", settings.retention,
                                  settings.chart_step, settings.estimator}));
  Aggregator aggregator(settings, configuration.credentials, std::move(secrets), *history);
  const report::Surveyor surveyor(
      *history, aggregator.vpas(),
      {settings.cpu_price, settings.memory_price, settings.currency, settings.probation_days});
  ASSIGN_OR_RETURN(const auto service, Service::start(aggregator, surveyor));
  ASSIGN_OR_RETURN(const auto pages, serve_dashboard(aggregator, surveyor));
  const auto importer = start_import(settings, *history);
  // Last, so that it is ready only when all the rest listens.
  ASSIGN_OR_RETURN(const auto metrics, serve_metrics(aggregator));
  lifecycle.serve({.check_settings = check_settings,
                   .on_bad_settings = [](const std::string& why) { spdlog::error("{}", why); }});
  return absl::OkStatus();
}

Result<Configuration> configure(int argc, const char* const* argv) {
  const settings::Program program{
      kName,
      "Plimsoll's aggregator: keeps the nodes' history, recommends sizes and serves the dashboard.",
      "  plimsoll-aggregator --state-dir ./state\n"
      "  plimsoll-aggregator --kubeconfig ~/.kube/config --state-dir ./state --dry-run\n"
      "  plimsoll-aggregator --state-dir ./state --certify node-1 >node-1.pem",
      {{"certify", "NODE", "", "Print a certificate and key for that node's daemon, and exit.",
        [](std::string_view text) { return host_name(text).status(); }}}};
  ASSIGN_OR_RETURN(const auto line,
                   settings::parse_command_line(program, settings_table().declared(), argc, argv));
  ASSIGN_OR_RETURN(const Settings chosen, settings_table().over_defaults(line.given));
  if (!line.output.empty() || line.given.contains("certify")) return Configuration{line, chosen};
  const auto credentials = kube::find_credentials({.kubeconfig = chosen.kubeconfig});
  if (!credentials.ok()) return within("kubeconfig", credentials.status());
  RETURN_IF_ERROR(check_given_secrets(chosen));
  return Configuration{line, chosen, *credentials};
}

int start(int argc, const char* const* argv) {
  const Result<Configuration> configuration = configure(argc, argv);
  if (!configuration.ok()) return fail(configuration.status(), kBadSetting);
  const settings::CommandLine& line = configuration->line;
  if (!line.output.empty()) return print(line.output);
  if (line.given.contains("certify"))
    return print(certify_node(configuration->chosen, line.given.at("certify")));
  if (line.check_only) return print("The configuration is valid.\n");
  Lifecycle lifecycle(line.watched_file);
  Status status = run(*configuration, lifecycle, [=] { return configure(argc, argv).status(); });
  spdlog::shutdown();
  status.Update(lifecycle.finish(argv));
  return status.ok() ? 0 : fail(status, kFailed);
}

}  // namespace
}  // namespace plimsoll::aggregator

int main(int argc, char** argv) { return plimsoll::aggregator::start(argc, argv); }
