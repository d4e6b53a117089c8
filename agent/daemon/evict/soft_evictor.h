#pragma once

#include <map>
#include <set>

#include "agent/daemon/base/recorder.h"
#include "agent/daemon/base/store.h"
#include "agent/daemon/discovery/cluster_view.h"
#include "agent/daemon/guard/guard_thread.h"
#include "agent/daemon/uplink/uplink.h"

namespace plimsoll::daemon {

// Evicts at the soft lines, through the Eviction API. It has a thread of its own and signals nothing, so it
// can never delay the guard, and a pod that its budget protects never notices.
class SoftEvictor {
 public:
  struct Parts {
    const Settings& settings;
    const Mode& mode;
    const Store& store;
    const ClusterView& view;
    // Null with a runtime alone.
    kube::Cluster* cluster;
    Uplink& uplink;
    std::function<Result<Observation>(Signal, bool with_pods)> observe;
    Recorder& recorder;
    std::function<void()> on_shortage;
  };

  explicit SoftEvictor(Parts parts)
      : parts_(std::move(parts)), cap_(parts_.settings.max_evictions, parts_.settings.max_evictions_period) {}

  void start();
  void stop() { worker_.stop(); }
  Time last_shortage(Pressure pressure) const { return last_shortage_[pressure]; }

 private:
  Duration step();
  std::optional<eviction::Shortage> assess(const Observation& observation);
  void watch(Signal signal, bool may_evict);
  void add_what_the_guard_ignores(Snapshot& snapshot) const;
  void relieve(const Observation& observation, const eviction::Shortage& shortage);
  Status ask(const Pod& pod, bool dry_run, Time now);
  void confirm_unanswered(Time now);
  void count_towards_cap(Time now);

  // A request that got no answer may have gone through.
  struct Unanswered {
    Pod pod;
    std::string message;
    Time asked_at;
  };

  const Parts parts_;
  eviction::EvictionCap cap_;
  SoftEvictions stored_;
  PerSignal<eviction::LineState> line_states_;
  bool watching_ = false;
  PerPressure<std::atomic<Time>> last_shortage_;
  // By pod UID: when we asked for its eviction, and when that was refused.
  std::map<std::string, Time> asked_;
  std::map<std::string, Time> refused_;
  std::map<std::string, Unanswered> unanswered_;
  // The refusals and verdicts of this shortage that are in the journal, which repeats would soon fill.
  std::set<std::string> on_record_;
  Worker worker_;
};

}  // namespace plimsoll::daemon
