#include "agent/daemon/daemon.h"

#include <absl/strings/ascii.h>
#include <spdlog/spdlog.h>

#include <cstdlib>

#include "agent/api/amounts.h"
#include "agent/api/fleet.pb.h"
#include "agent/api/targets.pb.h"
#include "agent/daemon/evict/decision_record.h"
#include "cgroups/brake.h"

namespace plimsoll::daemon {
namespace {

bool exists(const char* path) {
  std::error_code unreadable;
  return std::filesystem::exists(path, unreadable);
}

std::string find_node_name(const Settings& settings, const kube::KubeletConfig& kubelet) {
  if (!settings.node_name.empty()) return settings.node_name;
  if (const char* name = std::getenv("NODE_NAME"); name != nullptr && *name != '\0') return name;
  if (!kubelet.node_name.empty()) return kubelet.node_name;
  const std::string host = cgroups::read_file("/proc/sys/kernel/hostname").value_or("");
  return absl::AsciiStrToLower(absl::StripAsciiWhitespace(host));
}

std::string find_runtime(const Settings& settings, const kube::KubeletConfig& kubelet) {
  if (!settings.runtime_endpoint.empty()) return settings.runtime_endpoint;
  if (kubelet.runtime_endpoint.starts_with('/')) return "unix://" + kubelet.runtime_endpoint;
  if (kubelet.runtime_endpoint.starts_with("unix://")) return kubelet.runtime_endpoint;
  constexpr std::array kSockets = {"/run/containerd/containerd.sock", "/run/crio/crio.sock",
                                   "/run/k3s/containerd/containerd.sock"};
  const auto* found = std::ranges::find_if(kSockets, exists);
  return fmt::format("unix://{}", found != kSockets.end() ? *found : kSockets.front());
}

}  // namespace

LoadedProbes load_probes(const Settings& settings, bool has_credentials) {
  if (!settings.ebpf) return absl::CancelledError("switched off by the ebpf setting");
  const bool has_disk_line = std::ranges::any_of(kSignals, [&settings](const SignalFacts& facts) {
    return is_storage(facts.kind) &&
           (settings.eviction_hard.contains(facts.name) || settings.eviction_soft.contains(facts.name));
  });
  const bool beside_kubelet =
      has_credentials || !settings.kubelet_config.empty() || kube::find_kubelet("/proc");
  auto probes = ebpf::Probes::load(/*with_disks=*/beside_kubelet || has_disk_line);
  if (!probes.ok()) spdlog::warn("a timer covers for the probes: {}", message_of(probes.status()));
  if (probes.ok() && !(*probes)->complete())
    spdlog::warn("the kernel refused some probes; `plimsoll status` lists the rest");
  return probes;
}

Result<std::optional<kube::Credentials>> find_credentials(const Settings& settings) {
  return kube::find_credentials(
      {.kubeconfig = settings.kubeconfig, .last_resort = "/etc/plimsoll/kubeconfig"});
}

Daemon::Daemon(const Settings& given, std::optional<kube::Credentials> credentials,
               const Warden& started_warden, const LoadedProbes& loaded)
    : settings(given),
      warden(started_warden),
      probes(loaded),
      node_name(find_node_name(settings, kubelet.state().config)),
      runtime_endpoint(find_runtime(settings, kubelet.state().config)),
      cluster(credentials ? std::make_unique<kube::Cluster>(std::move(*credentials), node_name) : nullptr) {
  spdlog::info("plimsolld {} on node {}; runtime {}; API server {}; eBPF {}{}", PLIMSOLL_VERSION, node_name,
               runtime_endpoint, cluster ? cluster->server() : "none", probes.ok() ? "loaded" : "off",
               mode.dry_run  ? "; dry run"
               : mode.paused ? "; paused"
                             : "");
  if (!cluster && kubelet.state().present) {
    spdlog::warn(
        "kubelet runs here and there are no credentials, so no priority is known and no pod is evicted; give "
        "--kubeconfig");
  }
  for (const auto* lines : {&settings.eviction_hard, &settings.eviction_soft}) {
    if (lines->contains(name_of(Signal::kAllocatableMemory)))
      spdlog::warn("allocatableMemory.available is ignored; it follows the line for memory.available");
  }
  // In case an earlier daemon and its warden were killed together.
  if (const int released = cgroups::release_all_brakes(cgroups::kMountPoint); released > 0) {
    spdlog::warn("released {} brakes that an earlier run left on", released);
  }

  guard.start(settings, mode, warden, loaded_probes(), [this](const Report& report) { handle(report); });
  directory.start([this](const TablePointer& table) {
    guard.send(table);
    disks.poke();
    bookkeeper.poke();
    pressure.poke();
    brakes.poke();
    cpu_reliever.poke();
    summarizer.poke();
    // A killed container's pod may soon be gone too.
    if (uplink.is_configured()) oom_watcher.poke();
  });
  for (const TablePointer table = directory.table(); const PodEntry& entry : table->pods)
    ledger.recover(entry.pod.uid);
  const auto changed = [this] { directory.poke(); };
  runtime_view.start(changed);
  cluster_view.start(changed, [this](const Pod& pod) {
    recorder.record(kind::kKubeletEviction, &pod, "Kubelet evicted it: " + pod.evicted_by_kubelet);
  });
  kubelet.start(changed);
  bookkeeper.start();
  reclaimer.start();
  oom_watcher.start(std::bind_front(&Summarizer::note_kills, &summarizer));
  disks.start();
  soft_evictor.start();
  pressure.start();
  peaks.start();
  brakes.start();
  cpu_reliever.start();
  summarizer.start();
  if (uplink.is_configured()) targets.start([this] { uplink.note_new_outcomes(); });
  uplink.start({.on_orders =
                    [this](bool paused) {
                      change_switches([paused](Switches& now) { now.fleet_paused = paused; }).IgnoreError();
                      targets.poke();
                    },
                .on_targets = std::bind_front(&TargetKeeper::replace, &targets),
                .outcomes = std::bind_front(&TargetKeeper::outcomes, &targets),
                .pods = [this] { return directory.table(); }});
}

Daemon::~Daemon() {
  stopping.request_stop();
  uplink.stop();
  summarizer.stop();
  targets.stop();
  cpu_reliever.stop();
  brakes.stop();
  jobs.stop();
  soft_evictor.stop();
  disks.stop();
  pressure.stop();
  oom_watcher.stop();
  cluster_view.stop();
  runtime_view.stop();
  kubelet.stop();
  directory.stop();
  guard.stop();
  spdlog::info("no longer guarding");
  bookkeeper.stop();
  reclaimer.stop();
  peaks.stop();
}

Result<Observation> Daemon::observe(Signal signal, bool with_pods) {
  return is_storage(kind_of(signal)) ? disks.observe(signal, with_pods)
                                     : guard.observe(kind_of(signal), with_pods);
}

Time Daemon::last_shortage(Pressure kind) const {
  const Time hard = kind == Pressure::kDisk ? disks.last_shortage() : guard.link().last_shortage[kind].load();
  return std::max(hard, soft_evictor.last_shortage(kind));
}

Status Daemon::set_paused(bool paused) {
  return change_switches([this, paused](Switches& now) {
    now.paused = paused;
    if (!paused && !uplink.health().ok()) now.fleet_paused = false;
  });
}

Status Daemon::change_switches(const std::function<void(Switches&)>& change) {
  return switches.write([&](Switches& now) {
    change(now);
    const bool paused = is_paused(now);
    if (mode.paused.exchange(paused) != paused)
      spdlog::warn(!paused ? "resumed" : now.paused ? "paused by the operator" : "paused by the aggregator");
    brakes.poke();
    pressure.poke();
    return store.save(now);
  });
}

const char* Daemon::mode_name() {
  return mode.dry_run ? "dry-run" : mode.paused ? "paused" : guard.link().capped ? "capped" : "active";
}

void Daemon::describe_node(v1::NodeUsage& node) {
  node.set_mode(mode_name());
  node.set_pressure(std::ranges::any_of(kPressures, [this](Pressure kind) {
    const Time last = last_shortage(kind);
    return last != Time{} && Clock::now() - last < settings.eviction_pressure_transition_period;
  }));
  if (const auto known = cluster_view.state().node)
    api::set_amounts(*node.mutable_capacity(), known->allocatable_cpu, known->allocatable_memory);
  if (const auto seen = observe(Signal::kMemory, /*with_pods=*/false);
      seen.ok() && !seen->snapshot.signals.empty())
    node.set_available_bytes(eviction::effective_available(seen->snapshot.signals.front()).count);
  if (const auto stall =
          cgroups::parse_stall_percent(cgroups::read_file("/proc/pressure/memory").value_or("")))
    node.set_memory_stall_percent(static_cast<float>(*stall));
}

void Daemon::handle(const Report& report) {
  std::visit(Overloaded{[](const report::Observed&) {},
                        [this](const report::Decided& decided) {
                          bookkeeper.note(decided);
                          disks.note(decided);
                          pressure.poke();
                        },
                        [this](const report::LimitEnforced& enforced) { bookkeeper.note(enforced); },
                        [this](const report::Killed& killed) { reclaimer.reap(killed.victim->cgroup); },
                        [this](const report::Emptied&) { bookkeeper.poke(); },
                        [this](const report::CacheToReclaim& cache) { reclaimer.drop_cache(cache.amount); },
                        [this](const report::Braked& braked) {
                          brakes.note(braked);
                          using Answer = report::Braked::Result;
                          const Brake& brake = *braked.brake;
                          if (braked.result == Answer::kLifted || braked.result == Answer::kAskedForLift)
                            summarizer.note_rescue(brake.pod_uid, brake.container, brake.limit);
                        },
                        [this](const report::Capped&) {
                          recorder.record(kind::kCapped, nullptr, explain_cap(settings));
                          pressure.poke();
                        }},
             report);
}

}  // namespace plimsoll::daemon
