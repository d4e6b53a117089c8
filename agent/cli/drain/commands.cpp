#include "agent/cli/drain/commands.h"

#include <algorithm>
#include <set>

#include "agent/cli/drain/evictions.h"
#include "agent/cli/drain/render.h"
#include "agent/cli/drain/survey.h"
#include "agent/model/quantity.h"
#include "agent/model/text.h"

namespace plimsoll::drain {
namespace {

Status failure(const std::string& message) { return absl::FailedPreconditionError(printable(message)); }

Result<kube::Selector> selector_from_flag(const char* flag, const std::string& text) {
  auto selector = kube::Selector::parse(text);
  if (!selector.ok()) return within(flag, selector.status());
  return selector;
}

Result<Manner> manner_of(const Options& options) {
  Manner manner{.rules = {options.force, options.ignore_daemonsets, options.delete_emptydir_data,
                          options.disable_eviction},
                .page_size = options.chunk_size};
  ASSIGN_OR_RETURN(manner.rules.pod_selector, selector_from_flag("--pod-selector", options.pod_selector));
  if (options.skip_wait_for_delete_timeout > 0)
    manner.rules.skip_overdue = options.skip_wait_for_delete_timeout * 1s;
  if (options.grace_period >= 0) manner.grace_seconds = options.grace_period;
  const auto timeout = parse_duration(options.timeout);
  if (!timeout.ok()) return within("--timeout", timeout.status());
  if (*timeout > 0s) manner.timeout = *timeout;
  return manner;
}

// One command's talk with the API server and with the user.
class Errand {
 public:
  Errand(const Options& options, kube::Credentials credentials)
      : options_(options), api_(std::move(credentials)) {}

  Status find(std::vector<std::string> names, const kube::Selector& selector) {
    // As `kubectl get nodes -o name` prints them.
    for (std::string& name : names) {
      if (name.starts_with("node/") || name.starts_with("nodes/")) name.erase(0, name.find('/') + 1);
    }
    ASSIGN_OR_RETURN(nodes_, find_nodes(api_, names, selector, options_.chunk_size));
    for (const Node& node : nodes_) account_.nodes.push_back(node.name);
    return absl::OkStatus();
  }

  Status set_cordons(bool cordoned) {
    const char* verb = cordoned ? "cordon" : "uncordon";
    for (const Node& node : nodes_) {
      const bool already = node.unschedulable == cordoned;
      if (!already && options_.dry_run != "client") {
        const Status status =
            api_.call(
                    {.method = "PATCH",
                     .path = "/api/v1/nodes/" + kube::escape(node.name) + (is_dry_run() ? "?dryRun=All" : ""),
                     .body = fmt::format(R"({{"spec":{{"unschedulable":{}}}}})", cordoned),
                     .timeout = 30s})
                .status();
        if (!status.ok()) return within(fmt::format("cannot {} node {}", verb, printable(node.name)), status);
      }
      say(fmt::format("node/{} {}{}ed{}", node.name, already ? "already " : "", verb,
                      is_dry_run() ? " (dry run)" : ""));
    }
    return absl::OkStatus();
  }

  Status drain(const Manner& manner) {
    RETURN_IF_ERROR(set_cordons(true));
    return is_dry_run() ? foretell(manner) : carry_out(manner);
  }

  // Whatever the API server thinks of a request, the command line was sound.
  Status conclude(const Status& status) {
    account_.dry_run = is_dry_run();
    account_.error = message_of(status);
    if (options_.json) fmt::print("{}", render_json(account_));
    std::fflush(stdout);
    return status.ok() ? status : absl::UnknownError(status.message());
  }

 private:
  bool is_dry_run() const { return options_.dry_run != "none"; }

  void say(const std::string& line) const {
    std::FILE* out = options_.json ? stderr : stdout;
    // A reader that has gone must not stop a drain with an exception.
    std::fputs((printable(line) + "\n").c_str(), out);
    std::fflush(out);
  }

  Account::Row& add_row(const Cluster& cluster, const Ruling& ruling, std::string_view outcome,
                        std::vector<Reason> reasons) {
    const Pod& pod = cluster.pods[ruling.pod];
    return account_.pods.emplace_back(Account::Row{pod.full_name(), cluster.nodes[*pod.node].name, pod.qos,
                                                   std::string(outcome), std::move(reasons),
                                                   ruling.missing_flags});
  }

  // Empty if no flag is missing.
  std::string refusal() const {
    std::map<std::string, std::vector<std::string>> pods_by_flag;
    for (const Account::Row& row : account_.pods) {
      for (const std::string& flag : row.missing_flags) pods_by_flag[flag].push_back(row.pod);
    }
    std::vector<std::string> parts;
    parts.reserve(pods_by_flag.size());
    for (const auto& [flag, pods] : pods_by_flag)
      parts.push_back(fmt::format("{} (for {})", flag, some_of(pods)));
    return fmt::to_string(fmt::join(parts, " and "));
  }

  Status foretell(const Manner& manner) {
    ASSIGN_OR_RETURN(const Cluster cluster, survey_cluster(api_, nodes_, manner.page_size));
    ASSIGN_OR_RETURN(std::vector<Fate> fates, forecast(cluster, manner.rules, WallClock::now()));
    std::vector<std::string> blocked;
    for (Fate& fate : fates) {
      const Pod& pod = cluster.pods[fate.ruling.pod];
      if (options_.dry_run == "server" && fate.ruling.evicted && fate.outcome != Outcome::kBlocked) {
        const Reply reply = ask_to_leave(api_, pod, manner, /*dry_run=*/true);
        if (reply.kind != Reply::kAccepted && reply.kind != Reply::kHeldByBudget) {
          fate.outcome = reply.kind == Reply::kRefused ? Outcome::kBlocked : Outcome::kUnknown;
          fate.reasons.insert(fate.reasons.begin(), {"server", reply.why});
        }
      }
      if (fate.outcome == Outcome::kBlocked) blocked.push_back(pod.full_name());
      add_row(cluster, fate.ruling, name_of(fate.outcome), std::move(fate.reasons));
    }
    if (!options_.json) fmt::print("{}", render_forecast(account_));
    if (const std::string flags = refusal(); !flags.empty())
      return failure("the drain would evict nothing without " + flags);
    if (!blocked.empty()) return failure("the drain would not finish; blocked: " + some_of(blocked));
    return absl::OkStatus();
  }

  Status carry_out(const Manner& manner) {
    ASSIGN_OR_RETURN(const Cluster cluster, survey_nodes(api_, nodes_, manner.page_size));
    std::vector<const Pod*> pods;
    std::vector<std::size_t> rows;
    for (const Ruling& ruling : rule_on_pods(cluster, manner.rules, WallClock::now())) {
      if (ruling.evicted) {
        pods.push_back(&cluster.pods[ruling.pod]);
        rows.push_back(account_.pods.size());
      }
      add_row(cluster, ruling, "stays", ruling.reasons);
    }
    if (const std::string flags = refusal(); !flags.empty())
      return failure("nothing was evicted, and the cordon stays: the drain needs " + flags);
    for (const Account::Row& row : account_.pods) {
      for (const Reason& reason : row.reasons) say(fmt::format("pod {}: {}", row.pod, reason.message));
    }

    std::size_t gone = 0;
    const std::vector<Eviction> evictions = evict(api_, cluster, pods, manner, [&](const Eviction& eviction) {
      gone += eviction.stage == Eviction::kGone ? 1 : 0;
      say(render_step(eviction, gone, pods.size()));
    });
    std::vector<std::string> left;
    bool timed_out = false;
    for (std::size_t at = 0; at < evictions.size(); ++at) {
      const Eviction& eviction = evictions[at];
      Account::Row& row = account_.pods[rows[at]];
      row.outcome = name_of(eviction.stage);
      if (!eviction.why.empty()) row.reasons.push_back({"server", eviction.why});
      if (eviction.stage == Eviction::kGone || eviction.stage == Eviction::kOverdue) continue;
      timed_out = timed_out || eviction.stage != Eviction::kFailed;
      left.push_back(
          fmt::format("{} ({}{}{})", row.pod, row.outcome, eviction.why.empty() ? "" : ": ", eviction.why));
    }
    if (!left.empty()) {
      return failure(fmt::format("the drain {}, and the cordon stays; left: {}",
                                 timed_out ? "timed out after " + options_.timeout : "failed",
                                 some_of(left)));
    }
    for (const Node& node : nodes_) {
      mention_arrivals(cluster, node);
      say(fmt::format("node/{} drained", node.name));
    }
    return absl::OkStatus();
  }

  // Like kubectl, a drain does not chase these.
  void mention_arrivals(const Cluster& before, const Node& node) {
    std::set<std::string_view> known;
    for (const Pod& pod : before.pods) known.insert(pod.uid);
    for (const Pod& pod : pods_on(api_, node.name, options_.chunk_size).value_or(std::vector<Pod>())) {
      if (!known.contains(pod.uid) && !pod.mirror && !pod.is_of("DaemonSet"))
        say(fmt::format("pod {} has come to {} in spite of the cordon", pod.full_name(), node.name));
    }
  }

  const Options& options_;
  kube::Http api_;
  std::vector<Node> nodes_;
  Account account_;
};

Status run(const Options& options, const std::function<Status(Errand&)>& work) {
  ASSIGN_OR_RETURN(const kube::Selector selector, selector_from_flag("--selector", options.selector));
  // An unset shell variable must not pick every node.
  if (options.nodes.empty() == selector.empty() || std::ranges::contains(options.nodes, ""))
    return invalid("expected either the name of a node or --selector");
  ASSIGN_OR_RETURN(kube::Credentials credentials,
                   kube::operator_credentials(options.kubeconfig, options.context));
  Errand errand(options, std::move(credentials));
  const Status found = errand.find(options.nodes, selector);
  return errand.conclude(found.ok() ? work(errand) : found);
}

}  // namespace

Status run_cordon(const Options& options, bool cordoned) {
  return run(options, [cordoned](Errand& errand) { return errand.set_cordons(cordoned); });
}

Status run_drain(const Options& options) {
  ASSIGN_OR_RETURN(const Manner manner, manner_of(options));
  return run(options, [&manner](Errand& errand) { return errand.drain(manner); });
}

}  // namespace plimsoll::drain
