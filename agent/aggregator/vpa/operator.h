#pragma once

#include "agent/aggregator/cluster/lease.h"
#include "agent/aggregator/settings/settings.h"
#include "agent/aggregator/vpa/controller.h"
#include "agent/aggregator/webhook/server.h"

namespace plimsoll::aggregator::vpa {

// All that the aggregator does to a cluster, wired together. It runs from construction to destruction.
class Operator final : public Overview {
 public:
  Operator(const Settings& settings, kube::Credentials credentials, Fleet& fleet, History& history);
  ~Operator() override;

  // The fleet must be stopped before this is destroyed.
  Fleet::Hooks hooks();

  const cluster::Mirror& mirror() const { return mirror_; }

  std::vector<Summary> summaries() const override { return controller_.summaries(); }
  std::map<std::string, bool> goldilocks_namespaces() const override;

 private:
  // Each is empty if there is no such reason. Every replica sizes new pods, but only the leader does the
  // rest.
  std::string why_no_sizing() const;
  std::string why_inactive() const;
  NewPod size(const cluster::Blueprint& pod) const;
  Status evict_for(const std::string& node, const v1::EvictionRequest& request);

  const Settings& settings_;
  const Options options_;
  Fleet& fleet_;
  const std::string identity_;
  kube::Http api_;
  kube::Cluster cluster_;
  cluster::Mirror mirror_{api_};
  cluster::Lease lease_{api_, settings_.namespace_name, identity_};
  webhook::Server webhook_;
  Controller controller_;
};

}  // namespace plimsoll::aggregator::vpa
