#include <CLI/CLI.hpp>

#include "agent/cli/actions.h"
#include "agent/cli/commands.h"

namespace plimsoll::cli {
namespace {

constexpr auto kFleetCommands =
    std::to_array<std::string_view>({"status", "events", "explain", "pause", "resume"});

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
  command->add_flag("--nodes", options.nodes_only,
                    "Only the nodes: reserved against used, and which could go.");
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

}  // namespace

void add_daemon_commands(CLI::App& app, Options& options, ExitCode& exit_code) {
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
    const bool may_ask_fleet = std::ranges::contains(kFleetCommands, name);
    if (may_ask_fleet) add_aggregator_options(*command, options.aggregator);
    return command->callback([&exit_code, &options, name, may_ask_fleet, action] {
      exit_code = may_ask_fleet || !options.for_fleet()
                      ? action()
                      : fail(invalid("{} does not take --aggregator", name), kUsage);
    });
  };
  add_common_options(app);
  add_aggregator_options(app, options.aggregator);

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
              [&] { return rank(options); })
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
              "  plimsoll resized", [&] { return resized(options); });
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
  add_command("replay", "What other settings would have done in the journal's shortages.",
              "  plimsoll replay --config trial.yaml", [&] { return replay_journal(options); })
      ->add_option("--config", options.config,
                   "A plimsolld configuration file. Keys that it lacks stay as they were.")
      ->type_name("FILE");
  add_command("doctor", "Check the kernel, probes, runtime, rights and kubelet's settings.",
              "  plimsoll doctor", [&] { return examine(options); });
  add_command("pause", "Keep deciding and recording, but evict and resize nothing. Outlasts a restart.",
              "  plimsoll pause", [&] { return set_paused(options, true); });
  add_command("resume", "End a pause.", "  plimsoll resume", [&] { return set_paused(options, false); });
  add_report(app, options, exit_code);
}

}  // namespace plimsoll::cli
