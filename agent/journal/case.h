#pragma once

// A decision about a shortage, to and from the journal.

#include <deque>
#include <span>

#include "agent/api/journal.pb.h"
#include "agent/eviction/victims.h"
#include "agent/settings/settings.h"

namespace plimsoll::journal {

// `minute` is what was available in each second before.
v1::Inputs to_inputs(const Snapshot& snapshot, const eviction::Decision& decision, const Settings& settings,
                     const eviction::Threshold& kubelet_line, std::span<const Quantity> minute);

Signal signal_of(const v1::Inputs& inputs);

// The policy's settings as they were. The rest are empty.
Settings settings_of(const v1::Inputs& inputs);

// A stored decision, made again by the live policy code.
class Case {
 public:
  Case(const v1::Inputs& inputs, const Settings& settings);
  Case(const Case&) = delete;
  Case& operator=(const Case&) = delete;

  Snapshot snapshot;
  // The hard line or the soft one, whichever was judged.
  eviction::Lines lines;
  // Nothing if, with these settings, nothing was short.
  std::optional<eviction::Decision> decision;

 private:
  // `most` bounds each amount of its usage.
  void add_pod(const v1::Inputs::Pod& stored, const Settings& settings, std::int64_t most);

  std::deque<Pod> pods_;
};

}  // namespace plimsoll::journal
