#include "agent/cli/inquiry.h"

#include "agent/journal/replay.h"
#include "agent/journal/story.h"
#include "agent/model/text.h"
#include "cgroups/hierarchy.h"

namespace plimsoll::cli {
namespace {

Result<std::vector<v1::JournalEntry>> entries_with_inputs(const JournalReader& read, const std::string& pod) {
  v1::JournalRequest request;
  request.set_pod(pod);
  request.set_with_inputs(true);
  std::vector<v1::JournalEntry> entries;
  RETURN_IF_ERROR(read(request, [&entries](const v1::JournalEntry& entry) { entries.push_back(entry); }));
  return entries;
}

void add_failure(v1::Checkup& checkup, const char* name, const Status& problem, const char* remedy) {
  v1::Checkup::Check& check = *checkup.add_checks();
  check.set_name(name);
  check.set_verdict("failed");
  check.set_detail(message_of(problem));
  check.set_remedy(remedy);
}

Result<v1::Explanation> from_journal(const JournalReader& read, const std::string& pod) {
  v1::Explanation explanation;
  explanation.set_pod(printable(pod));
  ASSIGN_OR_RETURN(std::vector<v1::JournalEntry> entries, entries_with_inputs(read, explanation.pod()));
  const auto latest =
      std::find_if(entries.rbegin(), entries.rend(), std::mem_fn(&v1::JournalEntry::has_inputs));
  if (latest != entries.rend()) *explanation.mutable_eviction() = journal::story_of(*latest);
  for (v1::JournalEntry& entry : entries) {
    entry.clear_inputs();
    *explanation.add_entries() = std::move(entry);
  }
  return explanation;
}

}  // namespace

JournalReader journal_of(const Connection& daemon) {
  return std::bind_front(&Connection::read_journal, &daemon);
}

JournalReader journal_of(const FleetConnection& aggregator, const std::string& node) {
  return std::bind_front(&FleetConnection::read_journal, &aggregator, node);
}

Result<v1::Explanation> explain(const FleetConnection& aggregator, const std::string& pod) {
  ASSIGN_OR_RETURN(v1::Explanation explanation, from_journal(journal_of(aggregator, ""), pod));
  if (!explanation.entries().empty()) return explanation;
  return absl::NotFoundError(
      fmt::format("the aggregator has no decision about a pod {}; expected NAMESPACE/POD", in_quotes(pod)));
}

Result<v1::Explanation> explain(const Connection& daemon, const std::string& pod) {
  ASSIGN_OR_RETURN(v1::Explanation explanation, from_journal(journal_of(daemon), pod));
  ASSIGN_OR_RETURN(const v1::PodsReply running, daemon.pods());
  for (int i = 0; i < running.pods_size(); ++i) {
    const v1::PodStatus& one = running.pods(i);
    if (one.pod() == pod)
      explanation.set_now(one.evictable() ? fmt::format("number {} in the order; {}", i + 1, one.why())
                                          : one.why());
  }
  if (explanation.entries().empty() && explanation.now().empty()) {
    return absl::NotFoundError(fmt::format(
        "no pod {} runs on this node or is in its journal; expected NAMESPACE/POD", in_quotes(pod)));
  }
  return explanation;
}

Result<v1::Replay> replay(const Connection& daemon, const std::filesystem::path& config) {
  ASSIGN_OR_RETURN(const std::vector<v1::JournalEntry> entries, entries_with_inputs(journal_of(daemon), ""));
  return journal::replay(entries, config);
}

v1::Checkup doctor(const Connection& daemon) {
  const Result<v1::Checkup> answer = daemon.examine();
  if (answer.ok()) return *answer;
  v1::Checkup checkup;
  if (const Status host = cgroups::require_unified(cgroups::kMountPoint); !host.ok())
    add_failure(checkup, "kernel", host, "");
  add_failure(checkup, "daemon", answer.status(),
              "Start plimsolld as root. If it exits, its last line says why.");
  return checkup;
}

}  // namespace plimsoll::cli
