#include <CLI/CLI.hpp>

#include "agent/cli/commands.h"
#include "agent/cli/uninstall.h"

namespace plimsoll::cli {
namespace {

void add_uninstall(CLI::App& app, ExitCode& exit_code) {
  struct Where {
    std::string kubeconfig;
    std::string context;
    std::string namespace_name = "plimsoll";
  };
  const auto where = std::make_shared<Where>();
  CLI::App* command = app.add_subcommand(
      "uninstall", "Stop the cluster's daemons, clear their marks, and list the pods that stay resized.");
  command->footer("Examples:\n  plimsoll uninstall --context staging && kubectl delete -k manifests");
  command
      ->add_option("--kubeconfig", where->kubeconfig,
                   "An administrator's credentials. Default: as kubectl finds them.")
      ->type_name("FILE");
  command->add_option("--context", where->context, "Default: the current one.")->type_name("NAME");
  command->add_option("-n,--namespace", where->namespace_name, "Where Plimsoll is installed.")
      ->type_name("NAME")
      ->capture_default_str();
  command->callback([&exit_code, where] {
    exit_code = conclude(uninstall(where->kubeconfig, where->context, where->namespace_name));
  });
}

}  // namespace

void add_cluster_commands(CLI::App& app, const Options& /*options*/, ExitCode& exit_code) {
  add_uninstall(app, exit_code);
}

}  // namespace plimsoll::cli
