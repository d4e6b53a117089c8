#include "agent/daemon/serve/doctor.h"

#include <sys/utsname.h>

#include "agent/daemon/serve/views.h"
#include "agent/model/quantity.h"

namespace plimsoll::daemon {
namespace {

class Findings {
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

void check_host(const Daemon& daemon, const v1::StatusReply& status, Findings& findings) {
  utsname host{};
  ::uname(&host);
  const TablePointer table = daemon.directory.table();
  const bool can_reclaim =
      cgroups::cgroup_id(cgroups::Path(cgroups::kMountPoint) / "memory.reclaim").has_value();
  findings.prefer(
      "kernel", can_reclaim,
      fmt::format("Linux {}, cgroup v2{}", host.release, can_reclaim ? "" : ", no memory.reclaim"),
      "Use Linux 5.19 or later, so that cache can be reclaimed.");
  findings.prefer("probes", status.probes().ok(), status.probes().detail(),
                  "Set ebpf to true, use a kernel with BTF, and grant CAP_BPF and CAP_PERFMON.");
  findings.prefer("guard", status.guard().ok(), status.guard().detail(),
                  "Grant CAP_SYS_NICE and CAP_IPC_LOCK.");
  findings.prefer("warden", daemon.warden.is_alive(),
                  daemon.warden.is_alive() ? "running" : "gone, so there are no rescues",
                  "Restart plimsolld.");
  findings.require("mode", status.mode() != "capped", status.mode(),
                   "See why with `plimsoll events`, and raise max-evictions if the evictions were right.");
  findings.require("cgroups", table->parent.has_value(),
                   table->parent ? table->parent->path.string() : "no pods' parent cgroup",
                   "Start kubelet or a pod. In a container, mount the host's /sys/fs/cgroup writable.");
  const auto unsignalled = std::ranges::count_if(table->pods, [](const PodEntry& entry) {
    return std::ranges::any_of(entry.containers,
                               [](const RunningContainer& container) { return !container.first_process; });
  });
  findings.prefer("processes", unsignalled == 0,
                  unsignalled == 0 ? "every container can be sent its stop signal"
                                   : fmt::format("{} pods could only be killed outright", unsignalled),
                  "Run plimsolld in the host's PID namespace.");
  const Status journal = daemon.recorder.journal_health();
  findings.prefer("journal", journal.ok(),
                  journal.ok() ? daemon.settings.state_dir.string() : message_of(journal),
                  "Make room in state-dir, and make it writable.");
  findings.require("runtime", status.runtime().ok(), status.runtime().detail(),
                   "Start the runtime, or set runtime-endpoint to its CRI socket.");
}

void check_rights(Daemon& daemon, Findings& findings) {
  std::vector<kube::Right> needed(kube::kRights.begin(), kube::kRights.end());
  if (!daemon.settings.eviction_soft.empty()) needed.push_back(kube::kEvictionRight);
  std::vector<std::string> missing;
  for (const kube::Right& right : needed) {
    const Result<bool> granted = daemon.cluster->is_granted(right);
    if (!granted.ok())
      return findings.prefer("rights", false, message_of(granted.status()),
                             "Try again when the API server answers.");
    if (!*granted) missing.push_back(fmt::format("{} {}", right.verb, right.resource));
  }
  findings.require("rights", missing.empty(),
                   missing.empty() ? "all granted" : fmt::format("missing: {}", fmt::join(missing, ", ")),
                   "Add them to the daemon's ClusterRole.");
  const bool found = !daemon.cluster_view.node_uid().empty();
  findings.require("node", found,
                   fmt::format("{}{}", daemon.node_name, found ? "" : " is not known to the API server"),
                   "Set node-name to the name in `kubectl get nodes`.");
}

void check_kubelet(const Daemon& daemon, const v1::StatusReply& status, Findings& findings) {
  const KubeletView::State kubelet = daemon.kubelet.state();
  findings.prefer("kubelet", kubelet.present && kubelet.source.ok(), status.kubelet().detail(),
                  "Name its file with kubelet-config, so that its line is followed.");
  if (status.signals().empty() || !kubelet.present) return;
  const v1::SignalStatus& memory = status.signals(0);
  const Bytes theirs =
      kubelet.config.memory_line.of(Bytes{static_cast<std::int64_t>(memory.capacity_bytes())});
  if (theirs.count == 0) {
    return findings.prefer(
        "kubelet's line", false, "none for memory, so there is no backstop",
        "Add memory.available to kubelet's evictionHard; setting any other signal drops its default.");
  }
  findings.prefer("kubelet's line", theirs.real() <= memory.line_bytes(), approximately(theirs),
                  "Raise eviction-hard to at least that, or kubelet will act first.");
}

}  // namespace

v1::Checkup examine(Daemon& daemon) {
  const v1::StatusReply status = view_status(daemon);
  Findings findings;
  check_host(daemon, status, findings);
  const bool alone = !daemon.directory.table()->beside_kubelet;
  findings.require("API server", alone || status.api_server().ok(), status.api_server().detail(),
                   "Set kubeconfig to credentials for a server that this node can reach.");
  if (daemon.cluster) check_rights(daemon, findings);
  if (!alone) check_kubelet(daemon, status, findings);
  return findings.checkup;
}

}  // namespace plimsoll::daemon
