#include "agent/daemon/serve/views.h"

#include "agent/eviction/explain.h"
#include "agent/model/quantity.h"
#include "agent/model/text.h"

namespace plimsoll::daemon {
namespace {

void set_health(v1::Health& health, const Result<std::string>& state) {
  health.set_ok(state.ok());
  health.set_detail(state.ok() ? *state : message_of(state.status()));
}

Result<std::string> unless_failed(const Status& status, std::string detail) {
  return status.ok() ? Result<std::string>(std::move(detail)) : status;
}

Result<std::string> probe_state(const Daemon& daemon) {
  const ebpf::Probes* probes = daemon.loaded_probes();
  if (probes == nullptr) return within("a timer covers for them", daemon.probes.status());
  return fmt::format("watermark{}{}{}{}{}", probes->watches_reclaim() ? ", reclaim" : "",
                     probes->watches_oom_kills() ? ", OOM kills" : "",
                     probes->watches_exits() ? ", exits" : "", probes->watches_forks() ? ", forks" : "",
                     probes->watches_disks() ? ", disks" : "");
}

void add_signals(const Observation& observation,
                 google::protobuf::RepeatedPtrField<v1::SignalStatus>& signals) {
  for (const Reading& reading : observation.snapshot.signals) {
    const eviction::Lines lines = observation.table->lines_for(reading);
    v1::SignalStatus& signal = *signals.Add();
    signal.set_name(std::string(name_of(reading.signal)));
    signal.set_available_bytes(eviction::effective_available(reading).real());
    signal.set_capacity_bytes(reading.capacity.real());
    signal.set_kubelet_available_bytes(reading.kubelet_available.real());
    signal.set_line_bytes(lines.line.real());
    signal.set_floor_bytes(lines.floor.real());
    signal.set_line_source(lines.is_explicit ? "explicit" : "kubelet");
    signal.set_thrashing(reading.thrashing);
  }
}

void add_levels(const PodTable& table, const std::vector<Reading>& readings, v1::StatusReply& reply) {
  for (const Reading& reading : readings) {
    const eviction::Lines lines = table.lines_for(reading);
    v1::LevelStatus& level = *reply.add_levels();
    level.set_name(std::string(name_of(reading.signal)));
    level.set_available(reading.available.real());
    level.set_capacity(reading.capacity.real());
    level.set_line(lines.line.real());
    level.set_floor(lines.floor.real());
    level.set_line_source(lines.is_explicit ? "explicit" : "kubelet");
    level.set_path(printable(table.directories[reading.signal].string()));
  }
}

void set_record(v1::JournalEntry& out, const Record& record) {
  out.set_time(record.time == WallTime{} ? "" : to_text(record.time));
  out.set_kind(std::string(record.kind));
  out.set_pod(record.pod);
  out.set_message(record.message);
}

void set_memory(const PodReading& reading, v1::PodStatus& pod) {
  pod.set_request_bytes(reading.allowance.request.value_or(Quantity{}).real());
  if (reading.allowance.limit) pod.set_limit_bytes(reading.allowance.limit->real());
  if (!reading.usage) return;
  pod.set_usage_bytes(reading.usage->held.real());
  pod.set_working_set_bytes(reading.usage->kubelet_use.real());
  pod.set_growth_bytes_per_second(reading.usage->growth_per_second.real());
}

void add_pod(const Daemon& daemon, const Observation& observation, std::size_t index, const std::string& why,
             bool evictable, v1::PodsReply& reply) {
  const PodReading& reading = observation.snapshot.pods[index];
  v1::PodStatus& pod = *reply.add_pods();
  pod.set_pod(reading.pod->full_name());
  pod.set_qos(std::string(name_of(reading.pod->qos)));
  if (reading.pod->priority) pod.set_priority(*reading.pod->priority);
  if (reading.usage) {
    pod.set_held(reading.usage->held.real());
    pod.set_growth_per_second(reading.usage->growth_per_second.real());
  }
  if (observation.snapshot.kind == ResourceKind::kMemory) set_memory(reading, pod);
  if (const ebpf::Probes* probes = daemon.loaded_probes()) {
    const ebpf::CgroupCounts counts = probes->counts(observation.table->pods[index].cgroup_id);
    if (counts.reclaims) pod.set_reclaims(static_cast<double>(*counts.reclaims));
    if (counts.forks) pod.set_forks(static_cast<double>(*counts.forks));
    if (counts.oom_kills) pod.set_oom_kills(static_cast<double>(*counts.oom_kills));
  }
  pod.set_evictable(evictable);
  pod.set_why(why);
}

}  // namespace

v1::StatusReply view_status(Daemon& daemon) {
  v1::StatusReply reply;
  const TablePointer table = daemon.directory.table();
  const Result<Observation> observation = daemon.observe(Signal::kMemory, /*with_pods=*/false);
  reply.set_node(daemon.node_name);
  reply.set_version(PLIMSOLL_VERSION);
  reply.set_mode(daemon.mode_name());
  reply.set_armed(daemon.armed() && observation.ok() && observation->table->complete);
  if (table->parent)
    reply.set_cgroup_driver(table->parent->driver == cgroups::Driver::kSystemd ? "systemd" : "cgroupfs");
  reply.set_pods(static_cast<std::int32_t>(table->pods.size()));

  const Status connecting = absl::UnavailableError("connecting");
  const Status no_credentials =
      absl::UnavailableError(table->beside_kubelet ? "no credentials, so kubelet's pods are never evicted"
                                                   : "none; running with the runtime alone");
  set_health(*reply.mutable_guard(),
             unless_failed(observation.ok() ? daemon.guard.health() : observation.status(),
                           "real-time, memory locked"));
  set_health(*reply.mutable_probes(), probe_state(daemon));
  set_health(*reply.mutable_runtime(), daemon.runtime_view.health().value_or(connecting));
  set_health(*reply.mutable_api_server(),
             daemon.cluster
                 ? unless_failed(daemon.cluster_view.health().value_or(connecting), daemon.cluster->server())
                 : no_credentials);
  set_health(*reply.mutable_kubelet(), daemon.kubelet.state().source);
  if (daemon.uplink.is_configured()) {
    set_health(*reply.mutable_aggregator(), daemon.uplink.health());
    if (daemon.switches.get().fleet_paused)
      *reply.mutable_aggregator()->mutable_detail() += "; it has paused every node";
  }

  add_levels(*table, daemon.disks.readings(), reply);
  if (observation.ok()) {
    add_signals(*observation, *reply.mutable_signals());
    if (const auto pids = daemon.observe(Signal::kPids, /*with_pods=*/false); pids.ok())
      add_levels(*table, pids->snapshot.signals, reply);
  }
  if (const auto stall =
          cgroups::parse_stall_percent(cgroups::read_file("/proc/pressure/memory").value_or(""))) {
    reply.set_memory_stall_percent(*stall);
  }
  for (const BrakeState& state : daemon.brakes.states()) {
    v1::BrakeStatus& brake = *reply.add_brakes();
    brake.set_pod(state.pod);
    brake.set_container(state.container);
    brake.set_state(std::string(state.state));
    brake.set_limit_bytes(state.limit.real());
    brake.set_brake_bytes(state.brake.real());
    brake.set_ceiling_bytes(state.ceiling.real());
    brake.set_detail(state.detail);
  }
  for (const Record& record : daemon.bookkeeper.unfinished()) set_record(*reply.add_unfinished(), record);
  for (const auto& [uid, intent] : daemon.ledger.intents()) {
    const PodEntry* entry = table->find(uid);
    set_record(*reply.add_unfinished(), {{},
                                         kind::kResize.name,
                                         entry != nullptr ? entry->pod.full_name() : uid,
                                         fmt::format("{}; {}", resize::describe(intent.plan),
                                                     intent.problem.empty() ? "under way" : intent.problem)});
  }
  for (const Record& record : daemon.recorder.recent()) set_record(*reply.add_decisions(), record);
  return reply;
}

v1::ResizedPods view_resized(const Daemon& daemon) {
  v1::ResizedPods reply;
  const TablePointer table = daemon.directory.table();
  for (const PodEntry& entry : table->pods) {
    resize::Plan since_set;
    for (const auto& [name, history] : histories_of(daemon.ledger.account(entry.pod.uid), entry.pod)) {
      if (history.original == history.latest) continue;
      since_set.from[name] = history.original;
      since_set.to[name] = history.latest;
    }
    if (since_set.to.empty() || entry.pod.finished) continue;
    v1::ResizedPods::Pod& pod = *reply.add_pods();
    pod.set_pod(entry.pod.full_name());
    pod.set_changes(resize::describe(since_set));
  }
  return reply;
}

Result<v1::PodsReply> view_pods(Daemon& daemon, const std::string& signal_name) {
  const std::optional<Signal> signal = signal_name.empty() ? Signal::kMemory : signal_named(signal_name);
  if (!signal) {
    std::vector<std::string_view> names(kSignals.size());
    std::ranges::transform(kSignals, names.begin(), &SignalFacts::name);
    return invalid("expected a signal such as nodefs.available, not {}{}", in_quotes(signal_name),
                   suggestion(signal_name, names));
  }
  if (is_storage(kind_of(*signal))) daemon.disks.measure_pods();
  ASSIGN_OR_RETURN(const Observation observation, daemon.observe(*signal, /*with_pods=*/true));
  const Snapshot& snapshot = observation.snapshot;
  const eviction::Ranking ranking = daemon.settings.ranking;
  v1::PodsReply reply;
  reply.set_ranking(ranking == eviction::Ranking::kQos ? "qos" : "kubelet");
  if (snapshot.kind == ResourceKind::kMemory) add_signals(observation, *reply.mutable_signals());
  std::vector<bool> ranked(snapshot.pods.size());
  for (const eviction::Candidate& candidate : eviction::rank(snapshot, ranking)) {
    add_pod(daemon, observation, candidate.index, eviction::explain_rank(snapshot, candidate, ranking), true,
            reply);
    ranked[candidate.index] = true;
  }
  for (std::size_t index = 0; index < ranked.size(); ++index) {
    if (!ranked[index])
      add_pod(daemon, observation, index, eviction::explain_exemption(snapshot.pods[index]), false, reply);
  }
  return reply;
}

}  // namespace plimsoll::daemon
