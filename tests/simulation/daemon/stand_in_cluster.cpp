// In place of the clients of the runtime and of the API server, and of the records.

#include "agent/daemon/base/recorder.h"
#include "agent/daemon/discovery/cluster_view.h"
#include "agent/daemon/discovery/kubelet_view.h"
#include "agent/resize/plan.h"
#include "tests/simulation/daemon/oracle.h"
#include "tests/simulation/daemon/threads.h"

namespace plimsoll {
namespace {

using namespace simulation;

// A call takes time, and may not arrive.
Status send(Time Faults::* outage) {
  maybe_crash();
  if (node().random.one_in(2)) wait_for(node().random.between(1ms, node().random.one_in(20) ? 3s : 100ms));
  return Clock::now() < node().faults.*outage ? absl::UnavailableError("no answer") : absl::OkStatus();
}

// It has taken effect, and the answer may be lost.
Status answer() {
  maybe_crash();
  if (!node().stormy || !node().random.one_in(node().loss_odds)) return absl::OkStatus();
  trace("the answer is lost");
  count("lost answer");
  return absl::UnavailableError("the answer was lost");
}

Result<SimulatedPod*> ask_for_pod(const std::string& uid) {
  RETURN_IF_ERROR(send(&Faults::api_down));
  if (SimulatedPod* pod = node().find_pod(uid)) return pod;
  return absl::NotFoundError(fmt::format("pods \"{}\" not found", uid));
}

}  // namespace

namespace cri {

struct Client::Connection {};
Client::Client(const std::string& /*endpoint*/, std::chrono::milliseconds /*deadline*/) {}
Client::~Client() = default;

Result<std::string> Client::version() const {
  RETURN_IF_ERROR(send(&Faults::runtime_down));
  return "simulated";
}

Result<std::vector<Container>> Client::list_containers() const {
  RETURN_IF_ERROR(send(&Faults::runtime_down));
  std::vector<Container> running;
  for (const SimulatedPod& pod : node().pods) {
    for (const SimulatedContainer& container : pod.containers)
      if (container.cgroup) running.push_back({.id = container.id, .name = container.name, .running = true});
  }
  return running;
}

Status Client::update_resources(const std::string& container_id, const Resources& resources) const {
  // Judged as it is sent: what the container does meanwhile is beyond the daemon.
  if (const SimulatedContainer* container = node().find_container(container_id)) {
    trace(fmt::format("the runtime is to give {} {} bytes and a quota of {}", container_id,
                      resources.memory_limit_bytes, resources.cpu_quota_microseconds));
    const std::int64_t limit = resources.memory_limit_bytes > 0 ? resources.memory_limit_bytes
                                                                : container->stored.memory_limit_bytes;
    if (limit > 0) oracle::judge_memory_limit(*container->cgroup, limit);
    oracle::judge_cpu_quota(*container->cgroup, resources.cpu_quota_microseconds);
  }
  RETURN_IF_ERROR(send(&Faults::runtime_down));
  SimulatedContainer* container = node().find_container(container_id);
  if (container == nullptr) return absl::NotFoundError("no such container");
  node().update_container(*container, resources);
  return answer();
}

Result<std::vector<Sandbox>> Client::list_sandboxes() const { return std::vector<Sandbox>(); }
Result<ContainerDetails> Client::container_details(const std::string& /*id*/) const {
  return ContainerDetails();
}
Result<std::string> Client::image_stop_signal(const std::string& /*image*/) const { return ""; }
Result<Filesystems> Client::filesystems() const { return Filesystems(); }
Status Client::stop_sandbox(const std::string& id) const {
  fail(invariant::kEnds, id + " is kubelet's to stop");
}

}  // namespace cri

namespace kube {

Result<Pod> Cluster::refetch(const Pod& pod) {
  ASSIGN_OR_RETURN(const SimulatedPod* found, ask_for_pod(pod.uid));
  return found->object;
}

Result<bool> Cluster::has_compute_quota(const std::string& /*namespace_name*/) {
  RETURN_IF_ERROR(send(&Faults::api_down));
  return node().has_quota;
}

Result<Pod> Cluster::resize(const Pod& pod, const ResourcesByContainer& to, bool dry_run) {
  ASSIGN_OR_RETURN(SimulatedPod * found, ask_for_pod(pod.uid));
  // A patch names only what its sender sees as a change.
  ResourcesByContainer changes;
  for (const auto& [name, resources] : to) changes[name] = resources.changed_from(pod.find(name)->resources);
  if (pod.generation == found->object.generation) oracle::judge_record(*found, changes, dry_run);
  if (Clock::now() < node().faults.resizes_denied) return absl::PermissionDeniedError("exceeded quota");
  if (!oracle::is_valid(found->object.with(changes))) return absl::InvalidArgumentError("invalid resources");
  if (dry_run) return found->object.with(changes);
  resize::Plan plan{.to = to};
  for (const auto& [name, resources] : to) plan.from[name] = pod.find(name)->resources;
  trace(fmt::format("recorded for {}: {}", pod.uid, resize::describe(plan)));
  node().change_spec(*found, changes);
  RETURN_IF_ERROR(answer());
  return found->object;
}

Result<Pod> Cluster::patch_status(const std::string& /*namespace_name*/, const std::string& name,
                                  std::string patch) {  // NOLINT(performance-unnecessary-value-param)
  ASSIGN_OR_RETURN(SimulatedPod * pod, ask_for_pod(name));
  pod->object.marked_disrupted = !patch.contains(R"("$patch":"delete")");
  if (patch.contains(R"("phase":"Failed")")) {
    trace("marked " + name);
    oracle::judge_mark(*pod);
    pod->object.finished = pod->object.marked_evicted = true;
    pod->torn_down_at = std::min(pod->torn_down_at, Clock::now() + node().random.between(100ms, 8s));
  }
  ++node().objects_version;
  RETURN_IF_ERROR(answer());
  return pod->object;
}

}  // namespace kube

namespace daemon {

KubeletView::KubeletView(const Settings& settings) : settings_(settings) {}

void ClusterView::start(std::function<void()> on_change,
                        std::function<void(const Pod&)> /*on_kubelet_eviction*/) {  // NOLINT(performance-*)
  on_change_ = std::move(on_change);
  namespace_reader_.start("watch", [this, seen = std::uint64_t{0}]() mutable {
    const bool down = Clock::now() < node().faults.api_down;
    if (health_.set(down ? absl::UnavailableError("no answer") : absl::OkStatus())) on_change_();
    const bool stalled = seen > 0 && Clock::now() < node().faults.watch_stalled;
    if (!down && !stalled && std::exchange(seen, node().objects_version) != node().objects_version) {
      state_.write([](State& state) {
        state.node = {.allocatable_cpu = 6000_mCPU, .allocatable_memory = Bytes{kMemory}};
        state.pods.emplace();
        for (const SimulatedPod& pod : node().pods) (*state.pods)[pod.object.uid] = pod.object;
      });
      on_change_();
    }
    return node().random.between(0ms, 300ms);
  });
}

void Recorder::record(const Kind& kind, const Pod* pod, const std::string& message, WallTime /*time*/,
                      const v1::Inputs* /*inputs*/) {
  simulation::count(fmt::format("record: {}", kind.name));
  trace(fmt::format("{} {}: {}", kind.name, pod != nullptr ? pod->uid : "", message));
}

void Recorder::announce(const Kind& /*kind*/, const Pod* /*pod*/, const std::string& /*message*/,
                        WallTime /*time*/) {}

}  // namespace daemon
}  // namespace plimsoll
