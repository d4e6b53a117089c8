#pragma once

#include <string>
#include <vector>

#include "agent/daemon/guard/messages.h"
#include "agent/daemon/guard/poller.h"
#include "ebpf/probes.h"

namespace plimsoll::daemon {

// Ends victims, and keeps them ended until they are released. For the guard alone.
class Evictor {
 public:
  // `probes` may be null.
  Evictor(const Poller& poller, const Reporter& report, ebpf::Probes* probes)
      : poller_(poller), report_(report), probes_(probes) {}

  void evict(const EntryPointer& victim, bool margin_lasts, Time now);
  // Touches nothing, but counts the pod as evicted for a while, so that a dry run decides as a real one
  // would.
  void pretend(const EntryPointer& victim, Time now);
  void stop_pretending();

  void hold(const std::string& uid) { held_.push_back(uid); }
  void release(const std::string& uid);
  // Takes up held pods that `table` has and that are not victims yet.
  void adopt_held(const TablePointer& table, Time now);

  // Moves each victim on, and says when to call again at the latest.
  Time tend(bool margin_lasts, Time now);
  bool any_stopping() const;

 private:
  enum class Stage { kPretended, kStopping, kKilled, kEmpty };
  struct Victim {
    EntryPointer entry;
    Stage stage;
    // When the stage ends, or a kill is repeated.
    Time due;
  };

  Victim& add(const EntryPointer& entry, Stage stage, Time now, Duration lasts);
  void kill(Victim& victim, Time now);
  template <class Predicate>
  void forget_if(Predicate predicate);

  const Poller& poller_;
  const Reporter& report_;
  ebpf::Probes* const probes_;
  std::vector<Victim> victims_;
  std::vector<std::string> held_;
};

}  // namespace plimsoll::daemon
