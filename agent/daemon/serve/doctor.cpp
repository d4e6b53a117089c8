#include "agent/daemon/serve/doctor.h"

#include <sys/utsname.h>

#include "agent/daemon/serve/views.h"
#include "agent/model/quantity.h"

namespace plimsoll::daemon {
namespace {

class Checklist {
 public:
  // Protection depends on it.
  void require(const char* name, bool ok, const std::string& detail, const std::string& remedy) {
    add(name, ok ? "ok" : "failed", detail, ok ? "" : remedy);
  }
  // A feature, or speed, depends on it.
  void prefer(const char* name, bool ok, const std::string& detail, const std::string& remedy) {
    add(name, ok ? "ok" : "warning", detail, ok ? "" : remedy);
  }

  v1::Checkup checkup;

 private:
  void add(const char* name, const char* verdict, const std::string& detail, const std::string& remedy) {
    v1::Checkup::Check& check = *checkup.add_checks();
    check.set_name(name);
    check.set_verdict(verdict);
    check.set_detail(detail);
    check.set_remedy(remedy);
  }
};

void check_host(const Daemon& daemon, const v1::StatusReply& status, Checklist& checks) {
  utsname host{};
  ::uname(&host);
  const TablePointer table = daemon.directory.table();
  const bool can_reclaim =
      cgroups::cgroup_id(cgroups::Path(cgroups::kMountPoint) / "memory.reclaim").has_value();
  checks.prefer("kernel", can_reclaim,
                fmt::format("Linux {}, cgroup v2{}", host.release, can_reclaim ? "" : ", no memory.reclaim"),
                "Use Linux 5.19 or later, so that cache can be reclaimed.");
  checks.prefer("probes", status.probes().ok() && daemon.loaded_probes()->complete(),
                status.probes().detail(),
                "Set ebpf to true, use Linux 5.16 or later with BTF, and grant CAP_BPF and CAP_PERFMON.");
  checks.prefer("guard", status.guard().ok(), status.guard().detail(),
                "Grant CAP_SYS_NICE and CAP_IPC_LOCK.");
  checks.prefer("warden", daemon.warden.is_alive(),
                daemon.warden.is_alive() ? "running" : "gone, so there are no rescues", "Restart plimsolld.");
  checks.require("mode", status.mode() != "capped", status.mode(),
                 "See why with `plimsoll events`, and raise max-evictions if the evictions were right.");
  checks.require("cgroups", table->parent.has_value(),
                 table->parent ? table->parent->path.string() : "no pods' parent cgroup",
                 "Start kubelet or a pod. In a container, mount the host's /sys/fs/cgroup writable.");
  const auto unsignalled = std::ranges::count_if(table->pods, [](const PodEntry& entry) {
    return std::ranges::any_of(entry.containers,
                               [](const RunningContainer& container) { return !container.first_process; });
  });
  checks.prefer("processes", unsignalled == 0,
                unsignalled == 0 ? "every container can be sent its stop signal"
                                 : fmt::format("{} pods could only be killed outright", unsignalled),
                "Run plimsolld in the host's PID namespace.");
  std::vector<std::string_view> unread;
  for (const Signal signal : {Signal::kNodeFs, Signal::kImageFs, Signal::kPids}) {
    if (!std::ranges::contains(status.levels(), name_of(signal), &v1::LevelStatus::name))
      unread.push_back(name_of(signal));
  }
  checks.prefer(
      "signals", unread.empty(),
      unread.empty() ? "disks and PIDs can be read" : fmt::format("cannot read {}", fmt::join(unread, ", ")),
      "Start the runtime, run plimsolld in the host's PID namespace, and grant CAP_SYS_PTRACE.");
  const Status journal = daemon.recorder.journal_health();
  checks.prefer("journal", journal.ok(),
                journal.ok() ? daemon.settings.state_dir.string() : message_of(journal),
                "Make room in state-dir, and make it writable.");
  checks.require("runtime", status.runtime().ok(), status.runtime().detail(),
                 "Start the runtime, or set runtime-endpoint to its CRI socket.");
}

void check_rights(Daemon& daemon, Checklist& checks) {
  std::vector<kube::Right> needed(kube::kRights.begin(), kube::kRights.end());
  if (!daemon.settings.eviction_soft.empty() && !daemon.uplink.is_configured())
    needed.push_back(kube::kEvictionRight);
  std::vector<std::string> missing;
  for (const kube::Right& right : needed) {
    const Result<bool> granted = daemon.cluster->is_granted(right);
    if (!granted.ok())
      return checks.prefer("rights", false, message_of(granted.status()),
                           "Try again when the API server answers.");
    if (!*granted) missing.push_back(fmt::format("{} {}", right.verb, right.resource));
  }
  checks.require("rights", missing.empty(),
                 missing.empty() ? "all granted" : fmt::format("missing: {}", fmt::join(missing, ", ")),
                 "Add them to the daemon's ClusterRole.");
  const bool found = !daemon.cluster_view.node_uid().empty();
  checks.require("node", found,
                 fmt::format("{}{}", daemon.node_name, found ? "" : " is not known to the API server"),
                 "Set node-name to the name in `kubectl get nodes`.");
}

void check_kubelet(const Daemon& daemon, const v1::StatusReply& status, Checklist& checks) {
  const KubeletView::State kubelet = daemon.kubelet.state();
  checks.prefer("kubelet", kubelet.present && kubelet.source.ok(), status.kubelet().detail(),
                "Name its file with kubelet-config, so that its line is followed.");
  for (const v1::LevelStatus& level : status.levels()) {
    const Quantity line = kubelet.config.line_for(*signal_named(level.name()))
                              .of({static_cast<std::int64_t>(level.capacity())});
    if (level.line_source() == "explicit" && line.real() > level.line()) {
      checks.prefer("kubelet's line", false, "higher than ours for " + level.name(),
                    "Raise eviction-hard to at least kubelet's, or kubelet will act first.");
    }
  }
  if (status.signals().empty() || !kubelet.present) return;
  const v1::SignalStatus& memory = status.signals(0);
  const Bytes theirs = as_bytes(
      kubelet.config.line_for(Signal::kMemory).of({static_cast<std::int64_t>(memory.capacity_bytes())}));
  if (theirs.count == 0) {
    return checks.prefer(
        "kubelet's line", false, "none for memory, so there is no backstop",
        "Add memory.available to kubelet's evictionHard; setting any other signal drops its default.");
  }
  checks.prefer("kubelet's line", theirs.real() <= memory.line_bytes(), approximately(theirs),
                "Raise eviction-hard to at least that, or kubelet will act first.");
}

}  // namespace

v1::Checkup examine(Daemon& daemon) {
  const v1::StatusReply status = view_status(daemon);
  Checklist checks;
  check_host(daemon, status, checks);
  const bool alone = !daemon.directory.table()->beside_kubelet;
  checks.require("API server", alone || status.api_server().ok(), status.api_server().detail(),
                 "Set kubeconfig to credentials for a server that this node can reach.");
  if (daemon.cluster) check_rights(daemon, checks);
  if (status.has_aggregator()) {
    checks.prefer("aggregator", status.aggregator().ok(), status.aggregator().detail(),
                  "Start it, and check aggregator-ca and this node's token or certificate.");
  }
  if (!alone) check_kubelet(daemon, status, checks);
  return checks.checkup;
}

}  // namespace plimsoll::daemon
