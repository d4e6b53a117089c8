#pragma once

#include "agent/daemon/base/recorder.h"
#include "agent/daemon/guard/messages.h"
#include "agent/settings/settings.h"

namespace plimsoll::daemon {

// Puts a decision about a shortage into words, and on record with its inputs.
class DecisionRecord {
 public:
  DecisionRecord(const Observation& observation, eviction::Decision made, const Settings& settings)
      : decision(std::move(made)), observation_(observation), settings_(settings) {}

  std::string explain(const eviction::Candidate& victim) const;
  // Unless `acted`, the cluster hears nothing.
  void note_victim(Recorder& recorder, const eviction::Candidate& victim, bool acted, WallTime time) const;
  void note_no_cure(Recorder& recorder, bool acted) const;

  const eviction::Decision decision;

 private:
  void note(Recorder& recorder, const Kind& kind, const Pod* pod, const std::string& message,
            WallTime time) const;

  const Observation& observation_;
  const Settings& settings_;
};

std::string explain_cap(const Settings& settings);

}  // namespace plimsoll::daemon
