#include "agent/cli/actions.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "agent/cli/inquiry.h"
#include "agent/cli/render.h"
#include "agent/cli/render_journal.h"
#include "agent/cli/report.h"
#include "agent/model/quantity.h"
#include "agent/model/text.h"

namespace plimsoll::cli {
namespace {

template <class Reply>
ExitCode show(const Result<Reply>& reply, const Options& options, std::string (*render)(const Reply&)) {
  if (!reply.ok()) return conclude(reply.status());
  fmt::print("{}", options.json() ? render_json(*reply) : render(*reply));
  return kOk;
}

}  // namespace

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
  return std::ranges::contains(checkup.checks(), "failed", &v1::Checkup::Check::verdict) ? kFailed : kOk;
}

ExitCode rank(const Options& options) {
  return show(Connection(options.socket).pods(options.signal), options, render_rank);
}

ExitCode resized(const Options& options) {
  return show(Connection(options.socket).resized(), options, render_resized);
}

ExitCode replay_journal(const Options& options) {
  return show(replay(Connection(options.socket), options.config), options, render_replay);
}

ExitCode report(const Options& options, const v1::ReportRequest& request) {
  if (!options.for_fleet()) return fail(invalid("report needs --aggregator HOST:PORT"), kUsage);
  Result<v1::Report> reply = FleetConnection(options.aggregator).report(request);
  if (!reply.ok()) return conclude(reply.status());
  const std::string omissions = options.nodes_only ? "" : render_omissions(*reply);
  const bool csv = options.output == "csv";
  if (options.json()) {
    write_report_json(*std::move(reply), [](std::string_view piece) { fmt::print("{}", piece); });
  } else if (options.nodes_only) {
    fmt::print("{}", csv ? render_nodes_csv(*reply) : render_nodes(*reply));
  } else if (csv) {
    fmt::print("{}", render_report_csv(*reply));
  } else {
    fmt::print("{}", render_report(*reply));
    if (request.namespace_name().empty() && !reply->nodes().empty()) fmt::print("\n{}", render_nodes(*reply));
  }
  if (std::fflush(stdout) != 0) return fail(absl::UnavailableError("cannot write the report"), kFailed);
  fmt::print(stderr, "{}", omissions);
  return kOk;
}

}  // namespace plimsoll::cli
