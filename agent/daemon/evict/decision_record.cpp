#include "agent/daemon/evict/decision_record.h"

#include "agent/eviction/explain.h"
#include "agent/journal/case.h"
#include "agent/model/quantity.h"
#include "agent/model/text.h"

namespace plimsoll::daemon {

void DecisionRecord::note(Recorder& recorder, const Kind& kind, const Pod* pod, const std::string& message,
                          WallTime time) const {
  const v1::Inputs inputs = journal::to_inputs(
      observation_.snapshot, decision, settings_,
      observation_.table->lines[decision.shortage.signal].kubelet_line, observation_.minute);
  recorder.record(kind, pod, message, time, &inputs);
}

std::string DecisionRecord::explain(const eviction::Candidate& victim) const {
  return eviction::explain_eviction(observation_.snapshot, decision, victim, settings_.ranking);
}

void DecisionRecord::note_victim(Recorder& recorder, const eviction::Candidate& victim, bool acted,
                                 WallTime time) const {
  note(recorder, acted ? kind::kEvict : kind::kWouldEvict, observation_.snapshot.pods[victim.index].pod,
       explain(victim), time);
}

void DecisionRecord::note_no_cure(Recorder& recorder, bool acted) const {
  Kind kind = kind::kNoCure;
  if (!acted) kind.event_reason = {};
  std::string message = eviction::explain_no_cure(observation_.snapshot, decision.shortage);
  if (!observation_.outsider.empty())
    message += fmt::format(" The busiest process outside the pods is {}.", in_quotes(observation_.outsider));
  note(recorder, kind, nullptr, message, WallClock::now());
}

std::string explain_cap(const Settings& settings) {
  return fmt::format(
      "Curing the shortage would take more than {} evictions in {}, so the node is left to kubelet for now.",
      settings.max_evictions, to_text(settings.max_evictions_period));
}

}  // namespace plimsoll::daemon
