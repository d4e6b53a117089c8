#pragma once

#include <set>

#include "agent/daemon/base/recorder.h"
#include "agent/daemon/base/store.h"
#include "agent/daemon/discovery/directory.h"
#include "agent/daemon/guard/guard_thread.h"

namespace plimsoll::daemon {

// Finishes what the guard began: tells the cluster, or stops the sandbox, until the pod is torn down. Its
// intents are stored, so an outage or a restart only delays that.
class Bookkeeper {
 public:
  struct Parts {
    const Settings& settings;
    const Store& store;
    const Directory& directory;
    const ClusterView& view;
    // Null with a runtime alone.
    kube::Cluster* cluster;
    const cri::Client& runtime;
    GuardThread& guard;
    Recorder& recorder;
  };

  explicit Bookkeeper(const Parts& parts) : parts_(parts) {}

  // Takes up the intents in the store and on pods' cgroups. Call it once there is a pod table.
  void start();
  void stop();

  // Records a decision of the guard's, and takes on its victims.
  void note(const report::Decided& decided);
  void note(const report::LimitEnforced& enforced);
  void poke() const { worker_.poke(); }
  std::vector<Record> unfinished() const;

 private:
  // How far this run of the daemon has got with an intent.
  struct Progress {
    Time began = Clock::now();
    bool disruption_sent = false;
    std::optional<Time> marked_at;
    int marks = 0;
    std::optional<Time> torn_down_at;
    bool pod_deleted = false;
    Time retry_at;
    Status problem;
    std::optional<Time> denied_since;
  };

  void resume(EvictionIntents stored);
  void take_on(const std::string& uid, const EvictionIntent& intent);
  Duration step();
  // These are true when nothing is left to do.
  bool stop_sandbox(const std::string& uid, Progress& progress);
  bool settle_with_cluster(const std::string& uid, const EvictionIntent& intent, Progress& progress);
  // False if it must be tried again.
  bool reprieve_forgotten_victims();
  bool patch(const EvictionIntent& intent, std::string body, Progress& progress);

  const Parts parts_;
  Shared<EvictionIntents> intents_;
  std::map<std::string, Progress> progress_;
  std::set<std::string> reprieved_;
  // A slow API server must not keep an intent off the disk.
  Worker saver_;
  Worker worker_;
};

}  // namespace plimsoll::daemon
