#include "agent/aggregator/vpa/operator.h"

#include <unistd.h>

#include <array>
#include <random>

#include "agent/api/fleet.pb.h"

namespace plimsoll::aggregator::vpa {
namespace {

// Two processes may share a host, or a restarted one its pod's name.
std::string make_identity() {
  std::array<char, 65> host{};
  ::gethostname(host.data(), host.size() - 1);
  return fmt::format("{}_{:08x}", host.data(), std::random_device()());
}

}  // namespace

Operator::Operator(const Settings& settings, kube::Credentials credentials, Fleet& fleet, History& history)
    : settings_(settings),
      options_{settings.vpa_adopt_all,  settings.vpa_min_replicas,   settings.vpa_settle,
               settings.probation_days, settings.resizes_per_minute, settings.recreations_per_minute},
      fleet_(fleet),
      identity_(make_identity()),
      api_(credentials),
      cluster_(std::move(credentials), identity_),
      webhook_({api_, settings.webhook_address, settings.webhook_configuration,
                [this](const cluster::Blueprint& pod) { return size(pod); },
                [this] { controller_.note_change(cluster::kWholeCluster); }}),
      controller_({options_, mirror_, fleet, history, api_, cluster_, [this] { return why_inactive(); },
                   [this] { return webhook_.ready(); }}) {
  controller_.start();
  mirror_.start([this](const std::string& name) { controller_.note_change(name); });
  // A dry run must not take the Lease, or the webhook, from an aggregator that acts.
  if (settings.dry_run) return;
  lease_.start([this] { controller_.note_change(cluster::kWholeCluster); });
  webhook_.start();
}

Operator::~Operator() {
  webhook_.stop();
  mirror_.stop();
  controller_.stop();
  lease_.stop();
}

Fleet::Hooks Operator::hooks() {
  return {.workload_of =
              [this](const std::string& namespace_name, const std::string& workload) {
                return mirror_.read([&](const cluster::State& state) {
                  return cluster::workload_of(state.in(namespace_name), workload);
                });
              },
          .knows_workloads = [this] { return !absl::IsUnknown(mirror_.health()); },
          .evict = [this](const std::string& node,
                          const v1::EvictionRequest& request) { return evict_for(node, request); },
          .on_outcomes =
              [this](const std::string& node, const v1::TargetOutcomes& outcomes) {
                controller_.note_outcomes(node, outcomes);
              },
          .on_connection =
              [this](const std::string& node, bool connected) {
                if (connected) controller_.note_connection(node);
              },
          .on_shortage = [this](const Key& key) { controller_.note_shortage(key.namespace_name); },
          .on_pause_change = [this] { controller_.note_change(cluster::kWholeCluster); }};
}

std::map<std::string, bool> Operator::goldilocks_namespaces() const {
  return mirror_.read(
      [](const cluster::State& state) { return state.in(cluster::kWholeCluster).goldilocks; });
}

std::string Operator::why_no_sizing() const {
  if (fleet_.dry_run()) return "the aggregator runs with --dry-run";
  if (fleet_.paused()) return "Plimsoll is paused";
  // An HPA or a stock updater could be overlooked.
  return mirror_.health().ok() ? "" : "the aggregator's view of the cluster is incomplete";
}

std::string Operator::why_inactive() const {
  std::string why = why_no_sizing();
  return why.empty() && !lease_.held() ? "this aggregator does not hold the Lease" : why;
}

NewPod Operator::size(const cluster::Blueprint& pod) const {
  if (pod.owner.empty() || !why_no_sizing().empty()) return {};
  const std::string& name = pod.pod.namespace_name;
  // A controller makes its first pod within moments of being made itself, and the watch may be behind.
  const auto owner_is_awaited = [&](const cluster::State& state) {
    const cluster::Namespace& space = state.in(name);
    return !space.vpas.empty() && cluster::is_built_in(pod.owner) && !space.controllers.contains(pod.owner);
  };
  for (int tries = 0; tries < 10 && mirror_.read(owner_is_awaited); ++tries)
    std::this_thread::sleep_for(20ms);
  return mirror_.read([&](const cluster::State& state) {
    return size_at_creation(pod, state, options_.adopt_all, WallClock::now());
  });
}

Status Operator::evict_for(const std::string& node, const v1::EvictionRequest& request) {
  if (!fleet_.acting()) return absl::UnavailableError(why_no_sizing());
  if (!mirror_.pods_health().ok()) return absl::UnavailableError("the aggregator cannot watch pods");
  RETURN_IF_ERROR(mirror_.read([&](const cluster::State& state) {
    const auto& pods = state.in(request.namespace_name()).pods;
    const auto pod = pods.find(request.name());
    if (pod == pods.end() || pod->second.uid != request.uid()) return absl::NotFoundError("the pod is gone");
    if (pod->second.node == node) return absl::OkStatus();
    return absl::PermissionDeniedError(fmt::format("the pod is not on node {}", node));
  }));
  const Duration grace = std::clamp<std::int64_t>(request.grace_seconds(), 0, 1 << 30) * 1s;
  return cluster_.evict(
      {.uid = request.uid(), .namespace_name = request.namespace_name(), .name = request.name()}, grace,
      request.dry_run());
}

}  // namespace plimsoll::aggregator::vpa
