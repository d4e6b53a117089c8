#include "agent/journal/story.h"

#include <algorithm>

#include "agent/eviction/explain.h"
#include "agent/journal/case.h"

namespace plimsoll::journal {

v1::Story story_of(const v1::JournalEntry& entry) {
  const v1::Inputs& inputs = entry.inputs();
  const Settings settings = settings_of(inputs);
  const Case then(inputs, settings);
  const Snapshot& snapshot = then.snapshot;
  v1::Story story;
  story.set_time(entry.time());
  story.set_kind(entry.kind());
  story.set_signal(std::string(name_of(signal_of(inputs))));
  story.set_shortage(then.decision ? eviction::explain_shortage(then.decision->shortage) : entry.message());
  story.set_line_bytes(then.decision ? then.decision->shortage.threshold.real() : then.lines.line.real());
  for (const std::int64_t available : inputs.minute()) story.add_minute_bytes(static_cast<double>(available));

  const auto add = [&](std::size_t index, const char* fate, const std::string& why) {
    v1::Story::Pod& pod = *story.add_pods();
    pod.set_pod(snapshot.pods[index].pod->full_name());
    pod.set_fate(fate);
    pod.set_why(why);
  };
  // What was recorded is the truth, whatever today's policy would make of it.
  int victims_to_come = inputs.victims_size();
  for (const eviction::Candidate& candidate : eviction::rank(snapshot, settings.ranking)) {
    const bool chosen = std::ranges::contains(inputs.victims(), candidate.index);
    const std::string rank = eviction::explain_rank(snapshot, candidate, settings.ranking);
    if (chosen) --victims_to_come;
    add(candidate.index, chosen ? "chosen" : "spared",
        chosen ? rank
               : (victims_to_come > 0 ? "earlier in the order, but not needed for the cure: "
                                      : "later in the order: ") +
                     rank);
  }
  for (std::size_t index = 0; index < snapshot.pods.size(); ++index) {
    const PodReading& reading = snapshot.pods[index];
    if (reading.protection != Protection::kNone || reading.evicted_at)
      add(index, "exempt", eviction::explain_exemption(reading));
  }
  return story;
}

}  // namespace plimsoll::journal
