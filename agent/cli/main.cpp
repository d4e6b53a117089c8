#include <sys/ioctl.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <thread>

#include "agent/api/socket.h"
#include "agent/cli/connection.h"
#include "agent/cli/inquiry.h"
#include "agent/cli/recommend.h"
#include "agent/cli/render.h"
#include "agent/cli/render_journal.h"
#include "agent/cli/report.h"
#include "agent/cli/resize_options.h"
#include "agent/cli/uninstall.h"
#include "agent/model/quantity.h"
#include "agent/model/text.h"

namespace plimsoll::cli {
namespace {

enum ExitCode { kOk = 0, kFailed = 1, kUsage = 2, kPending = 3 };

constexpr auto kFleetCommands =
    std::to_array<std::string_view>({"status", "events", "explain", "pause", "resume"});

struct Options {
  std::string socket = api::kDefaultSocket;
  std::string output = "table";
  bool once = false;
  std::string interval = "1s";
  ResizeOptions resize;
  bool follow = false;
  std::string pod;
  std::string config;
  std::string signal;
  api::AggregatorAccess aggregator;
  std::string node;

  bool for_fleet() const { return !aggregator.address.empty(); }
  bool json() const { return output == "json"; }
};

ExitCode fail(const Status& status, ExitCode code) {
  fmt::print(stderr, "plimsoll: {}\n", message_of(status));
  return code;
}

template <class Reply>
ExitCode show(const Result<Reply>& reply, const Options& options, std::string (*render)(const Reply&)) {
  if (!reply.ok()) return fail(reply.status(), absl::IsInvalidArgument(reply.status()) ? kUsage : kFailed);
  fmt::print("{}", options.json() ? render_json(*reply) : render(*reply));
  return kOk;
}

ExitCode top(const Options& options) {
  const auto interval = parse_duration(options.interval);
  if (!interval.ok()) return fail(within("--interval", interval.status()), kUsage);
  if (*interval < 100ms)
    return fail(invalid("--interval: expected at least 100ms, not {}", in_quotes(options.interval)), kUsage);
  const Connection daemon(options.socket);
  for (;; std::this_thread::sleep_for(*interval)) {
    const auto reply = daemon.pods();
    if (!reply.ok()) return fail(reply.status(), kFailed);
    winsize screen{};
    if (options.json()) {
      fmt::print("{}", render_json(*reply, /*one_line=*/!options.once));
    } else if (!options.once && ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &screen) == 0 && screen.ws_row > 0) {
      const int other_lines = reply->signals_size() + 4;
      fmt::print("\x1b[H\x1b[J{}", render_top(*reply, std::max(screen.ws_row - other_lines, 1)));
    } else {
      fmt::print("{}{}", render_top(*reply, reply->pods_size()), options.once ? "" : "\n");
    }
    if (std::fflush(stdout) != 0 || options.once) return kOk;
  }
}

ExitCode resize(const Options& options) {
  const auto request = to_request(options.resize);
  if (!request.ok()) return fail(request.status(), kUsage);
  const auto reply = Connection(options.socket).resize(*request);
  if (show(reply, options, render_resize) != kOk) return kFailed;
  return reply->outcome() == "pending" ? kPending : reply->reason().empty() ? kOk : kFailed;
}

ExitCode status(const Options& options) {
  if (options.for_fleet()) return show(FleetConnection(options.aggregator).status(), options, render_fleet);
  return show(Connection(options.socket).status(), options, render_status);
}

ExitCode set_paused(const Options& options, bool paused) {
  if (options.for_fleet())
    return show(FleetConnection(options.aggregator).set_paused(paused), options, render_fleet);
  const auto reply = Connection(options.socket).set_paused(paused);
  const ExitCode shown = show(reply, options, render_mode);
  if (shown != kOk || paused || reply->mode() != "paused") return shown;
  return fail(absl::FailedPreconditionError("the aggregator has paused every node; resume with --aggregator"),
              kFailed);
}

ExitCode explain_pod(const Options& options) {
  return show(options.for_fleet() ? explain(FleetConnection(options.aggregator), options.pod)
                                  : explain(Connection(options.socket), options.pod),
              options, render_explanation);
}

ExitCode events(const Options& options) {
  if (!options.for_fleet() && !options.node.empty())
    return fail(invalid("--node needs --aggregator"), kUsage);
  const Connection daemon(options.socket);
  const FleetConnection aggregator(options.aggregator);
  const JournalReader read = options.for_fleet() ? journal_of(aggregator, options.node) : journal_of(daemon);
  v1::JournalRequest request;
  request.set_follow(options.follow);
  bool any = false;
  const Status status = read(request, [&](const v1::JournalEntry& entry) {
    if (!std::exchange(any, true) && !options.json()) fmt::print("{}", render_event_heading(entry));
    fmt::print("{}", options.json() ? render_json(entry, /*one_line=*/true) : render_event(entry));
    if (options.follow) std::fflush(stdout);
  });
  if (!status.ok()) return fail(status, kFailed);
  if (!any) fmt::print(stderr, "The journal is empty.\n");
  return kOk;
}

ExitCode examine(const Options& options) {
  const v1::Checkup checkup = doctor(Connection(options.socket));
  show<v1::Checkup>(checkup, options, render_checkup);
  return std::ranges::count(checkup.checks(), "failed", &v1::Checkup::Check::verdict) == 0 ? kOk : kFailed;
}

void add_resize_options(CLI::App& command, ResizeOptions& options) {
  command.add_option("pod", options.pod, "The pod, which must run on this node.")
      ->type_name("NAMESPACE/POD")
      ->required();
  command
      .add_option("-c,--container", options.containers,
                  "The container, if the pod has several. May be repeated.")
      ->type_name("NAME")
      ->allow_extra_args(false);
  auto* requests =
      command.add_option("--requests", options.requests, "New requests.")->type_name("cpu=...,memory=...");
  auto* limits =
      command.add_option("--limits", options.limits, "New limits.")->type_name("cpu=...,memory=...");
  command
      .add_option("--from-vpa", options.vpa_file,
                  "Apply the output of `kubectl get vpa -o yaml`; - is standard input.")
      ->type_name("FILE")
      ->excludes(requests, limits);
  command.add_flag("--dry-run", options.dry_run, "Check it and print the plan, but change nothing.");
  command.add_flag("--allow-restart", options.allow_restart,
                   "Go ahead where the container's resizePolicy restarts it.");
}

void add_recommend(CLI::App& app, ExitCode& exit_code) {
  const auto options = std::make_shared<RecommendOptions>();
  CLI::App* command =
      app.add_subcommand("recommend", "What an estimator would have advised for a usage history.");
  command->footer(
      "Examples:\n  plimsoll recommend usage.csv\n  plimsoll recommend --estimator vpa - < usage.csv.gz\n"
      "  plimsoll recommend --steady --min-cpu 25m --min-memory 250Mi usage.csv | tail -1");
  command->add_option("file", options->file, "CSV of timestamp,cpu_cores,memory_bytes; - is standard input.")
      ->type_name("FILE")
      ->required();
  command->add_option("--estimator", options->estimator, "default, vpa or p95.")->type_name("NAME");
  command->add_option("--min-cpu", options->min_cpu, "The least CPU to advise.")->type_name("QUANTITY");
  command->add_option("--min-memory", options->min_memory, "The least memory to advise.")
      ->type_name("QUANTITY");
  command->add_flag("--steady", options->steady, "Advise a size to keep for days, as for a manifest.");
  command->callback([&exit_code, options] {
    const Status status = print_targets(*options, stdout);
    if (!status.ok()) exit_code = fail(status, absl::IsInvalidArgument(status) ? kUsage : kFailed);
  });
}

void add_uninstall(CLI::App& app, ExitCode& exit_code) {
  struct Where {
    std::string kubeconfig;
    std::string namespace_name = "plimsoll";
  };
  const auto where = std::make_shared<Where>();
  CLI::App* command = app.add_subcommand(
      "uninstall", "Stop the cluster's daemons, clear their marks, and list the pods that stay resized.");
  command->footer(
      "Examples:\n  plimsoll uninstall --kubeconfig ~/.kube/config && kubectl delete -k manifests");
  command
      ->add_option("--kubeconfig", where->kubeconfig,
                   "An administrator's credentials. Default: the pod's own.")
      ->type_name("FILE");
  command->add_option("-n,--namespace", where->namespace_name, "Where Plimsoll is installed.")
      ->type_name("NAME")
      ->capture_default_str();
  command->callback([&exit_code, where] {
    const Status status = uninstall(where->kubeconfig, where->namespace_name);
    if (!status.ok()) exit_code = fail(status, absl::IsInvalidArgument(status) ? kUsage : kFailed);
  });
}

void add_aggregator_options(CLI::App& command, api::AggregatorAccess& access) {
  // An unset shell variable must not turn a command for the fleet into one for this node.
  command.add_option("--aggregator", access.address, "Ask the aggregator, about every node.")
      ->type_name("HOST:PORT")
      ->check([](const std::string& text) {
        return text.empty() ? "expected HOST:PORT, not an empty value" : "";
      });
  command
      .add_option("--aggregator-ca", access.authority,
                  "The authority of its certificate. Default: the system's.")
      ->type_name("FILE");
  command.add_option("--aggregator-token-file", access.token_file, "The operator's token.")
      ->type_name("FILE");
  // Only for the commands that can ask it, so that the others still work where these are set.
  if (command.get_parent() == nullptr) return;
  command.get_option("--aggregator")->envname("PLIMSOLL_AGGREGATOR");
  command.get_option("--aggregator-ca")->envname("PLIMSOLL_AGGREGATOR_CA");
  command.get_option("--aggregator-token-file")->envname("PLIMSOLL_AGGREGATOR_TOKEN_FILE");
}

ExitCode report(const Options& options, const v1::ReportRequest& request) {
  if (!options.for_fleet()) return fail(invalid("report needs --aggregator HOST:PORT"), kUsage);
  const auto reply = FleetConnection(options.aggregator).report(request);
  const ExitCode shown = show(reply, options, options.output == "csv" ? render_report_csv : render_report);
  if (shown != kOk) return shown;
  if (std::fflush(stdout) != 0) return fail(absl::UnavailableError("cannot write the report"), kFailed);
  fmt::print(stderr, "{}", render_omissions(*reply));
  return kOk;
}

void add_report(CLI::App& app, Options& options, ExitCode& exit_code) {
  const auto request = std::make_shared<v1::ReportRequest>();
  request->set_limit(1000);
  CLI::App* command =
      app.add_subcommand("report", "What each workload wastes and risks, and what size to give it.");
  command->footer(
      "Examples:\n  plimsoll report --aggregator localhost:9743 --aggregator-ca ca.crt "
      "--aggregator-token-file token\n"
      "  plimsoll report ... --sort risk -n shop\n  plimsoll report ... --limit 0 -o csv >sizes.csv");
  add_aggregator_options(*command, options.aggregator);
  command->add_option("-o,--output", options.output, "How to print it.")
      ->type_name("FORMAT")
      ->check(CLI::IsMember({"table", "json", "csv"}));
  command->add_option("-n,--namespace", *request->mutable_namespace_name(), "Only this namespace.")
      ->type_name("NAME");
  command->add_flag_callback(
      "-A,--all-namespaces", [request] { request->set_all_namespaces(true); },
      "Ignore Goldilocks' namespace label.");
  command
      ->add_option_function<std::string>(
          "--sort", [request](const std::string& by) { request->set_by_risk(by == "risk"); },
          "What comes first. Default: waste.")
      ->type_name("ORDER")
      ->check(CLI::IsMember({"waste", "risk"}));
  command
      ->add_option_function<int>(
          "--limit", [request](int limit) { request->set_limit(limit); },
          "The most rows, or 0 for all. Default: 1000.")
      ->type_name("COUNT")
      ->check(CLI::NonNegativeNumber.description(""));
  command->callback([&exit_code, &options, request] { exit_code = report(options, *request); });
}

int run(int argc, const char* const* argv) {
  Options options;
  ExitCode exit_code = kOk;
  CLI::App app("Shows and steers the Plimsoll daemon on this node or, with --aggregator, every node.",
               "plimsoll");
  app.set_version_flag("--version", PLIMSOLL_VERSION);
  const auto add_common_options = [&options](CLI::App& to) {
    to.add_option("--socket", options.socket, "The daemon's socket.")
        ->type_name("FILE")
        ->capture_default_str();
    to.add_option("-o,--output", options.output, "How to print the reply.")
        ->type_name("FORMAT")
        ->check(CLI::IsMember({"table", "json"}));
  };
  const auto add_command = [&](const char* name, const char* description, const char* examples,
                               const std::function<ExitCode()>& action) {
    CLI::App* command = app.add_subcommand(name, description)->footer(fmt::format("Examples:\n{}", examples));
    add_common_options(*command);
    const bool may_ask_fleet = std::ranges::count(kFleetCommands, name) > 0;
    if (may_ask_fleet) add_aggregator_options(*command, options.aggregator);
    return command->callback([&exit_code, &options, name, may_ask_fleet, action] {
      exit_code = may_ask_fleet || !options.for_fleet()
                      ? action()
                      : fail(invalid("{} does not take --aggregator", name), kUsage);
    });
  };
  add_common_options(app);
  add_aggregator_options(app, options.aggregator);
  app.require_subcommand(0, 1);

  add_command("status", "Each signal against its lines, health, brakes and the latest decisions.",
              "  plimsoll status\n  plimsoll status -o json | jq .decisions",
              [&] { return status(options); });
  CLI::App* top_command =
      add_command("top", "Each pod's memory and growth, live.",
                  "  plimsoll top\n  plimsoll top --once -o json", [&] { return top(options); });
  top_command->add_flag("--once", options.once, "Print once and exit.");
  top_command->add_option("--interval", options.interval, "Time between updates.")
      ->type_name("DURATION")
      ->capture_default_str();
  add_command("rank", "Who would be evicted next, and why.",
              "  plimsoll rank\n  plimsoll rank --signal nodefs.available\n  plimsoll rank -o json | jq -r "
              "'.pods[0].pod'",
              [&] { return show(Connection(options.socket).pods(options.signal), options, render_rank); })
      ->add_option("--signal", options.signal, "What runs short. Default: memory.available.")
      ->type_name("NAME");
  add_resize_options(
      *add_command("resize", "Change a running pod's CPU and memory in place.",
                   "  plimsoll resize shop/web-0 --requests cpu=500m,memory=256Mi --limits memory=512Mi\n"
                   "  plimsoll resize shop/web-0 -c proxy --limits cpu=1 --dry-run\n"
                   "  kubectl get vpa -n shop -o yaml | plimsoll resize shop/web-0 --from-vpa -",
                   [&] { return resize(options); }),
      options.resize);
  add_command("resized", "Pods whose size Plimsoll has chosen, and how it differs from their owners'.",
              "  plimsoll resized",
              [&] { return show(Connection(options.socket).resized(), options, render_resized); });
  CLI::App* events_command =
      add_command("events", "Every decision in the journal, oldest first.",
                  "  plimsoll events -f\n  plimsoll events -o json | jq 'select(.kind == \"evict\")'",
                  [&] { return events(options); });
  events_command->add_flag("-f,--follow", options.follow, "Keep printing new ones.");
  events_command->add_option("--node", options.node, "With --aggregator, only this node's.")
      ->type_name("NAME");
  add_command("explain", "What was short, why this pod went, and why the others did not.",
              "  plimsoll explain shop/web-0", [&] { return explain_pod(options); })
      ->add_option("pod", options.pod, "The pod, which may be long gone.")
      ->type_name("NAMESPACE/POD")
      ->required();
  add_command(
      "replay", "What other settings would have done in the journal's shortages.",
      "  plimsoll replay --config trial.yaml",
      [&] { return show(replay(Connection(options.socket), options.config), options, render_replay); })
      ->add_option("--config", options.config,
                   "A plimsolld configuration file. Keys that it lacks stay as they were.")
      ->type_name("FILE");
  add_command("doctor", "Check the kernel, probes, runtime, rights and kubelet's settings.",
              "  plimsoll doctor", [&] { return examine(options); });
  add_command("pause", "Keep deciding and recording, but evict and resize nothing. Outlasts a restart.",
              "  plimsoll pause", [&] { return set_paused(options, true); });
  add_command("resume", "End a pause.", "  plimsoll resume", [&] { return set_paused(options, false); });
  add_recommend(app, exit_code);
  add_report(app, options, exit_code);
  add_uninstall(app, exit_code);
  app.footer(
      "Examples:\n  plimsoll status\n  plimsoll rank\n  plimsoll resize shop/web-0 --limits memory=512Mi\n\n"
      "Exit codes: 0 done, 1 refused or failed, 2 bad usage, 3 a resize is still pending.");
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    return fail(invalid("{}; see --help", printable(error.what())), kUsage);
  }
  if (!app.get_subcommands().empty()) return exit_code;
  fmt::print(stderr, "{}", app.help());
  return kUsage;
}

}  // namespace
}  // namespace plimsoll::cli

int main(int argc, char** argv) { return plimsoll::cli::run(argc, argv); }
