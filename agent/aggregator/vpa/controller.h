#pragma once

#include "agent/aggregator/cluster/mirror.h"
#include "agent/aggregator/fleet/fleet.h"
#include "agent/aggregator/vpa/errands.h"
#include "agent/aggregator/vpa/reconcile.h"
#include "agent/kube/cluster.h"

namespace plimsoll::aggregator::vpa {

// Reconciles a namespace whenever something about it changes, and carries out the decisions. Its public
// functions may be called from any thread, and do not wait.
class Controller {
 public:
  struct Parts {
    const Options& options;
    const cluster::Mirror& mirror;
    Fleet& fleet;
    History& history;
    kube::Http& api;
    kube::Cluster& cluster;
    // If not empty, why nothing may be changed.
    std::function<std::string()> inactive;
    std::function<bool()> webhook_ready;
  };

  explicit Controller(Parts parts);
  ~Controller() { stop(); }

  void start();
  void stop();

  // With cluster::kWholeCluster, every namespace is looked at.
  void note_change(const std::string& namespace_name);
  void note_shortage(const std::string& namespace_name);
  void note_connection(const std::string& node);
  void note_outcomes(const std::string& node, const v1::TargetOutcomes& outcomes);

  std::vector<Summary> summaries() const;

 private:
  // A namespace that has VPAs.
  struct Space {
    Memories memories;
    std::vector<Order> orders;
    // It has news, and goes before those that are merely due.
    bool changed = false;
    Time due;
    // A large namespace that keeps changing must not take a whole core.
    Time rested;
    Duration cost{};
  };

  // Runs `task` on the controller's own thread, which alone touches what follows `worker_`.
  void post(std::function<void()> task);
  Duration step();
  void take_news();
  void sweep();
  void visit(const std::string& name, Space& space);
  void carry_out(const std::string& name, Decisions& decisions);
  void recreate(const Decisions::Eviction& eviction);
  void replace_orders(Space& space, std::vector<Order> orders);
  void send_targets(const std::string& node);

  const Parts parts_;
  Shared<std::set<std::string>> changed_;
  Shared<std::vector<std::function<void()>>> tasks_;
  Shared<std::map<std::string, std::vector<Summary>>> summaries_;
  Errands evictions_{"recreate"};
  Errands statuses_{"vpa-status"};
  Errands events_{"vpa-events"};
  Worker worker_;

  std::map<std::string, Space> spaces_;
  // By node, then revision.
  std::map<std::string, std::map<std::uint64_t, Order>> orders_;
  Budget budget_;
  Amounts largest_node_;
  bool sweep_wanted_ = false;
  Time next_sweep_;
};

}  // namespace plimsoll::aggregator::vpa
