#include "agent/cli/inquiry.h"

#include "agent/journal/replay.h"
#include "agent/journal/story.h"
#include "agent/model/text.h"
#include "cgroups/hierarchy.h"

namespace plimsoll::cli {
namespace {

Result<std::vector<v1::JournalEntry>> entries_with_inputs(const Connection& daemon, const std::string& pod) {
  v1::JournalRequest request;
  request.set_pod(pod);
  request.set_with_inputs(true);
  std::vector<v1::JournalEntry> entries;
  RETURN_IF_ERROR(
      daemon.read_journal(request, [&entries](const v1::JournalEntry& entry) { entries.push_back(entry); }));
  return entries;
}

void add_failure(v1::Checkup& checkup, const char* name, const Status& problem, const char* remedy) {
  v1::Checkup::Check& check = *checkup.add_checks();
  check.set_name(name);
  check.set_verdict("failed");
  check.set_detail(message_of(problem));
  check.set_remedy(remedy);
}

}  // namespace

Result<v1::Explanation> explain(const Connection& daemon, const std::string& pod) {
  v1::Explanation explanation;
  explanation.set_pod(printable(pod));
  ASSIGN_OR_RETURN(std::vector<v1::JournalEntry> entries, entries_with_inputs(daemon, explanation.pod()));
  const auto latest =
      std::find_if(entries.rbegin(), entries.rend(), std::mem_fn(&v1::JournalEntry::has_inputs));
  if (latest != entries.rend()) *explanation.mutable_eviction() = journal::story_of(*latest);
  for (v1::JournalEntry& entry : entries) {
    entry.clear_inputs();
    *explanation.add_entries() = std::move(entry);
  }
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
  ASSIGN_OR_RETURN(const std::vector<v1::JournalEntry> entries, entries_with_inputs(daemon, ""));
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
