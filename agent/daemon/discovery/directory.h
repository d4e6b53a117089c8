#pragma once

#include <functional>
#include <set>

#include "agent/daemon/base/store.h"
#include "agent/daemon/discovery/cluster_view.h"
#include "agent/daemon/discovery/kubelet_view.h"
#include "agent/daemon/discovery/pod_table.h"
#include "agent/daemon/discovery/runtime_view.h"
#include "ebpf/probes.h"

namespace plimsoll::daemon {

// Joins cgroups, the runtime and the API server into the pod table. It waits on none of them but cgroups.
class Directory {
 public:
  struct Sources {
    const Settings& settings;
    const Store& store;
    const ClusterView& cluster;
    const KubeletView& kubelet;
    RuntimeView& runtime;
    // Null where none are loaded.
    ebpf::Probes* probes;
    std::function<resize::Histories(const std::string& uid)> histories;
  };

  explicit Directory(Sources sources);

  void start(std::function<void(const TablePointer&)> on_table);
  void stop();

  // Makes a new table soon, or now.
  void poke() const { worker_.poke(); }
  void refresh();

  TablePointer table() const { return table_.get(); }
  EntryPointer find(std::string_view uid) const;

 private:
  struct Facts {
    ClusterView::State cluster;
    KubeletView::State kubelet;
    // Read before its state, which is then at least as new.
    bool runtime_answers = false;
    std::shared_ptr<const RuntimeState> runtime;
    TablePointer previous;
  };

  Duration step();
  Pod identify(const cgroups::PodCgroup& cgroup, const cri::Sandbox* sandbox, const Facts& facts) const;
  PodEntry make_entry(const cgroups::PodCgroup& cgroup, const Facts& facts, const PodEntry* previous) const;
  void remember(const PodTable& table, const Facts& facts);
  resize::NodeFacts node_facts(const Facts& facts) const;
  void ask_runtime(const std::vector<cgroups::PodCgroup>& cgroups, const RuntimeState& runtime);

  const Sources sources_;
  std::function<void(const TablePointer&)> on_table_;
  Shared<TablePointer> table_{std::make_shared<PodTable>()};

  // Held while a table is made.
  std::mutex mutex_;
  cgroups::PodScanner scanner_;
  KnownPods known_;
  std::set<std::string> container_ids_;
  Time containers_changed_;
  // Set while some container cgroup is not yet explained by the runtime.
  std::optional<Time> ask_runtime_at_;

  Worker saver_;
  Worker worker_;
};

}  // namespace plimsoll::daemon
