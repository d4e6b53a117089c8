#include <CLI/CLI.hpp>

#include "agent/cli/actions.h"
#include "agent/cli/commands.h"
#include "agent/cli/drain/commands.h"
#include "agent/cli/uninstall.h"

namespace plimsoll::cli {
namespace {

void add_credential_options(CLI::App& command, std::string& kubeconfig, std::string& context) {
  command
      .add_option("--kubeconfig", kubeconfig,
                  "An administrator's credentials. Default: as kubectl finds them.")
      ->type_name("FILE");
  command.add_option("--context", context, "Default: the current one.")->type_name("NAME");
}

void add_node_options(CLI::App& command, drain::Options& options, std::string& output) {
  command.add_option("node", options.nodes, "One or more nodes.")->type_name("NODE");
  command.add_option("-l,--selector", options.selector, "The nodes that have these labels.")
      ->type_name("SELECTOR");
  add_credential_options(command, options.kubeconfig, options.context);
  command.add_option("-o,--output", output, "How to print the result.")
      ->type_name("FORMAT")
      ->check(CLI::IsMember({"table", "json"}));
  command
      .add_flag(
          "--dry-run{client}", options.dry_run,
          "Say what would happen, and change nothing. With =server, the API server checks each request too.")
      ->check(CLI::IsMember({"none", "client", "server"}));
}

void add_drain_options(CLI::App& command, drain::Options& options) {
  command.add_flag("--ignore-daemonsets", options.ignore_daemonsets, "Go on, and leave DaemonSets' pods.");
  command.add_flag("--delete-emptydir-data", options.delete_emptydir_data,
                   "Evict pods that have emptyDir volumes too.");
  command.add_flag("--force", options.force, "Evict pods that have no controller too.");
  command.add_flag("--disable-eviction", options.disable_eviction,
                   "Delete pods, whatever their budgets say.");
  command.add_option("--pod-selector", options.pod_selector, "Only the pods that have these labels.")
      ->type_name("SELECTOR");
  command.add_option("--timeout", options.timeout, "When to give up. Default: never.")->type_name("DURATION");
  command.add_option("--grace-period", options.grace_period, "Time for each pod to end. Default: its own.")
      ->type_name("SECONDS");
  command
      .add_option("--skip-wait-for-delete-timeout", options.skip_wait_for_delete_timeout,
                  "Do not wait for a pod whose deletion is this long overdue.")
      ->type_name("SECONDS");
  command
      .add_option("--chunk-size", options.chunk_size,
                  "Objects in each page of a list, or 0 for all. Default: 500.")
      ->type_name("COUNT")
      ->check(CLI::NonNegativeNumber.description(""));
}

void add_uninstall(CLI::App& app, ExitCode& exit_code) {
  struct Where {
    std::string kubeconfig;
    std::string context;
    std::string namespace_name = "plimsoll";
  };
  const auto where = std::make_shared<Where>();
  CLI::App* command = app.add_subcommand(
      "uninstall", "Stop the cluster's daemons, clear their marks, and list the pods that stay resized.");
  command->footer(
      "Examples:\n  plimsoll uninstall --context staging && kubectl delete -k manifests --ignore-not-found");
  add_credential_options(*command, where->kubeconfig, where->context);
  command->add_option("-n,--namespace", where->namespace_name, "Where Plimsoll is installed.")
      ->type_name("NAME")
      ->capture_default_str();
  command->callback([&exit_code, where] {
    exit_code = conclude(uninstall(where->kubeconfig, where->context, where->namespace_name));
  });
}

}  // namespace

void add_cluster_commands(CLI::App& app, Options& options, ExitCode& exit_code) {
  const auto typed = std::make_shared<drain::Options>();
  const auto add_command = [&](const char* name, const char* description, const char* examples,
                               const std::function<Status(const drain::Options&)>& action) {
    CLI::App* command = app.add_subcommand(name, description)->footer(fmt::format("Examples:\n{}", examples));
    add_node_options(*command, *typed, options.output);
    return command->callback([&exit_code, &options, typed, action] {
      typed->json = options.json();
      exit_code = conclude(action(*typed));
    });
  };
  add_command("cordon", "Keep new pods off a node.",
              "  plimsoll cordon worker-1\n  plimsoll cordon -l pool=old",
              [](const drain::Options& given) { return drain::run_cordon(given, true); });
  add_command("uncordon", "Let new pods onto a node again.", "  plimsoll uncordon worker-1",
              [](const drain::Options& given) { return drain::run_cordon(given, false); });
  add_drain_options(
      *add_command("drain", "Cordon a node and evict its pods in QoS order, or say what that would do.",
                   "  plimsoll drain worker-1 --ignore-daemonsets --dry-run\n"
                   "  plimsoll drain worker-1 --ignore-daemonsets --delete-emptydir-data --timeout 10m",
                   drain::run_drain),
      *typed);
  add_uninstall(app, exit_code);
}

}  // namespace plimsoll::cli
