#pragma once

#include <memory>

#include "agent/daemon/disk/disk_guard.h"
#include "agent/daemon/evict/bookkeeper.h"
#include "agent/daemon/evict/oom_watcher.h"
#include "agent/daemon/evict/pressure_flag.h"
#include "agent/daemon/evict/reclaimer.h"
#include "agent/daemon/evict/soft_evictor.h"
#include "agent/daemon/resize/brake_keeper.h"
#include "agent/daemon/resize/cpu_reliever.h"
#include "agent/daemon/resize/target_keeper.h"
#include "agent/daemon/uplink/summarizer.h"

namespace plimsoll::daemon {

// The credentials that the settings name, or those that can be found, or none.
Result<std::optional<kube::Credentials>> find_credentials(const Settings& settings);

using LoadedProbes = Result<std::unique_ptr<ebpf::Probes>>;
LoadedProbes load_probes(const Settings& settings, bool has_credentials);

// Every part of the daemon, wired together. It runs from construction to destruction.
struct Daemon {
  Daemon(const Settings& given, std::optional<kube::Credentials> credentials, const Warden& started_warden,
         const LoadedProbes& loaded);
  ~Daemon();

  // A resume also ends the pause of an aggregator that cannot be reached.
  Status set_paused(bool paused);
  // As in StatusReply.
  const char* mode_name();
  // The guard runs, and knows the node's pods.
  bool armed() const { return warden.guard_is_running() && directory.table()->complete; }
  ebpf::Probes* loaded_probes() const { return probes.ok() ? probes->get() : nullptr; }
  // A fresh snapshot, as for a decision about this signal.
  Result<Observation> observe(Signal signal, bool with_pods);
  // The clock's start if it never was.
  Time last_shortage(Pressure kind) const;

  const Settings& settings;
  const Warden& warden;
  const Store store{settings.state_dir};
  Shared<Switches> switches{store.load<Switches>()};
  Mode mode{settings.dry_run, is_paused(switches.get())};
  std::stop_source stopping;

  KubeletView kubelet{settings};
  const LoadedProbes& probes;
  const std::string node_name;
  const std::string runtime_endpoint;
  const cri::Client runtime{runtime_endpoint};
  const std::unique_ptr<kube::Cluster> cluster;

  ClusterView cluster_view{cluster.get()};
  RuntimeView runtime_view{runtime};
  Recorder recorder{settings.state_dir, cluster.get(), [this] { return cluster_view.node_uid(); }};
  Uplink uplink{settings, node_name, recorder.journal()};
  Ledger ledger{store, settings.dry_run, [this](const std::string& uid) {
                  const EntryPointer entry = directory.find(uid);
                  return entry ? entry->cgroup : cgroups::Path();
                }};
  Directory directory{{settings, store, cluster_view, kubelet, runtime_view, loaded_probes(),
                       [this](const std::string& uid) { return ledger.account(uid).histories; }}};
  Summarizer summarizer{{settings, directory, uplink, std::bind_front(&Daemon::describe_node, this)}};

  GuardThread guard;
  Bookkeeper bookkeeper{{settings, store, directory, cluster_view, cluster.get(), runtime, guard, recorder}};
  Reclaimer reclaimer{directory, recorder};
  OomWatcher oom_watcher{directory, recorder};
  DiskGuard disks{{settings, mode, directory, cluster_view, runtime,
                   probes.ok() && (*probes)->watches_disks() ? loaded_probes() : nullptr, guard, recorder,
                   [this] { pressure.poke(); }}};
  SoftEvictor soft_evictor{{settings, mode, store, cluster_view, cluster.get(), uplink,
                            std::bind_front(&Daemon::observe, this), recorder, [this] { pressure.poke(); }}};
  PressureFlag pressure{
      {settings, mode, cluster_view, cluster.get(), recorder, std::bind_front(&Daemon::last_shortage, this)}};

  PeakTracker peaks{directory};
  const ResizeParts resize_parts{settings,      mode,   directory, runtime_view, runtime,
                                 cluster.get(), ledger, peaks,     recorder,     stopping.get_token()};
  Pipeline pipeline{resize_parts};
  Jobs jobs;
  BrakeKeeper brakes{{mode, directory, ledger, pipeline, jobs, guard, warden, recorder, loaded_probes()}};
  CpuReliever cpu_reliever{resize_parts, pipeline, jobs};
  TargetKeeper targets{resize_parts, store, pipeline, jobs};

 private:
  void handle(const Report& report);
  bool is_paused(const Switches& now) const {
    return now.paused || (now.fleet_paused && !settings.aggregator.address.empty());
  }
  Status change_switches(const std::function<void(Switches&)>& change);
  void describe_node(v1::NodeUsage& node);
};

}  // namespace plimsoll::daemon
