#include <CLI/CLI.hpp>

#include "agent/cli/actions.h"
#include "agent/cli/commands.h"
#include "agent/cli/recommend.h"
#include "agent/model/text.h"

namespace plimsoll::cli {
namespace {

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
  command->callback([&exit_code, options] { exit_code = conclude(print_targets(*options, stdout)); });
}

int run(int argc, const char* const* argv) {
  Options options;
  ExitCode exit_code = kOk;
  CLI::App app("Shows and steers the Plimsoll daemon on this node or, with --aggregator, every node.",
               "plimsoll");
  app.set_version_flag("--version", PLIMSOLL_VERSION);
  app.require_subcommand(0, 1);
  add_daemon_commands(app, options, exit_code);
  add_recommend(app, exit_code);
  add_cluster_commands(app, options, exit_code);
  app.footer(
      "Examples:\n  plimsoll status\n  plimsoll rank\n  plimsoll resize shop/web-0 --limits memory=512Mi\n\n"
      "Exit codes: 0 done, 1 refused or failed, 2 bad usage, 3 a resize is still pending.");
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    return fail(invalid("{}; see --help", printable(error.what())), kUsage);
  } catch (const std::system_error& error) {
    // Such as standard output on a full disk.
    return fail(absl::UnavailableError(error.what()), kFailed);
  }
  if (!app.get_subcommands().empty()) return exit_code;
  fmt::print(stderr, "{}", app.help());
  return kUsage;
}

}  // namespace
}  // namespace plimsoll::cli

int main(int argc, char** argv) { return plimsoll::cli::run(argc, argv); }
