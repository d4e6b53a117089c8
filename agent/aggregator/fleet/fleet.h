#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "agent/aggregator/history/history.h"

namespace plimsoll::v1 {
class Downstream;
class EvictionRequest;
class TargetOutcomes;
class Targets;
}  // namespace plimsoll::v1

namespace plimsoll::aggregator {

struct Live;

// The daemons: who is connected, what they send and what they are told. Safe to share between threads.
class Fleet {
 public:
  // Any may be unset. They run on the fleet's threads, with none of its locks held, and only `evict` may
  // wait.
  struct Hooks {
    // From the KIND/NAME that a daemon knows to that of the controller that outlasts it.
    std::function<std::string(const std::string& namespace_name, const std::string& workload)> workload_of;
    // False while `workload_of` has yet to learn its answers.
    std::function<bool()> knows_workloads;
    // It must check that the pod is on that node, and answer as kube::Cluster::evict does.
    std::function<Status(const std::string& node, const v1::EvictionRequest&)> evict;
    std::function<void(const std::string& node, const v1::TargetOutcomes&)> on_outcomes;
    std::function<void(const std::string& node, bool connected)> on_connection;
    // An OOM kill or a rescue has just gone into this key's advice.
    std::function<void(const Key&)> on_shortage;
    std::function<void()> on_pause_change;
  };

  // Daemons are asked for live usage unless `live_window` is zero.
  Fleet(History& history, bool dry_run, Duration live_window);
  ~Fleet();

  void start(Hooks hooks);
  // No hook runs after this.
  void stop();

  // Replaces the node's targets. They are kept in memory, and sent again whenever it connects. Until the
  // first call for a node, its daemon keeps those that it has.
  void set_targets(const std::string& node, const v1::Targets& targets);
  bool is_connected(const std::string& node) const;
  std::size_t connected_count() const;
  // Null unless the node has sent it lately.
  std::shared_ptr<const Live> live(const std::string& node) const;

  bool dry_run() const;
  bool paused() const;
  bool acting() const { return !dry_run() && !paused(); }
  // It outlasts a restart.
  Status set_paused(bool paused);
  // How the latest write to the history went.
  Status health() const;

  // The rest is for the transport.

  // One daemon's stream. Neither call waits.
  class Link {
   public:
    virtual ~Link() = default;
    virtual void send(v1::Downstream message) = 0;
    virtual void close(const Status& why) = 0;
  };
  // The node has been proved. This closes any earlier link of the same node.
  void attach(const std::string& node, const std::shared_ptr<Link>& link);
  void detach(const std::string& node, const Link& link);
  // After a failure the link must be closed.
  Status receive(const std::string& node, v1::Upstream message);

 private:
  struct State;
  const std::unique_ptr<State> state_;
};

}  // namespace plimsoll::aggregator
