#include "agent/daemon/discovery/directory.h"

#include <spdlog/spdlog.h>
#include <unistd.h>

#include <algorithm>
#include <span>
#include <unordered_map>

#include "agent/daemon/discovery/sandbox_pod.h"
#include "agent/eviction/protection.h"

namespace plimsoll::daemon {
namespace {

// A pod's start changes its cgroups several times in quick succession.
constexpr Duration kShortestRefresh = 20ms;

template <class Map>
const typename Map::mapped_type* find_in(const Map& map, const std::string& key) {
  const auto found = map.find(key);
  return found == map.end() ? nullptr : &found->second;
}

// Of a namespace's annotations, only the ceilings apply to its pods, and a pod's own win.
void inherit_ceilings(Pod& pod, const Annotations& inherited) {
  for (const char* key : {annotation::kRescueCeiling, annotation::kCpuCeiling}) {
    if (const std::string* value = find_in(inherited, key)) pod.annotations.emplace(key, *value);
  }
}

// With no kubelet, nobody removes the cgroup of a pod that has ended. It matters only while a volume holds
// memory.
bool is_leftover(const PodEntry& entry) {
  if (entry.pod.owner != Owner::kRuntime || !entry.pod.finished) return false;
  return Bytes{cgroups::MemoryMeter(entry.cgroup).usage().value_or(cgroups::MemoryUsage{}).shared} < 1_MiB;
}

void carry_over_files(const PodEntry& previous, PodEntry& entry) {
  const std::size_t running = entry.files.size();
  for (const ContainerFiles& files : previous.files) {
    const auto dead = std::span(entry.files).subspan(running);
    if (!std::ranges::contains(entry.files, files.id, &ContainerFiles::id) &&
        !std::ranges::contains(dead, files.name, &ContainerFiles::name))
      entry.files.push_back(files);
  }
}

void set_lines(const Settings& settings, const kube::KubeletConfig& kubelet, const cri::Filesystems& runtime,
               PodTable& table) {
  for (const SignalFacts& facts : kSignals)
    table.lines[facts.signal] = line_settings_of(settings, facts.signal, kubelet.line_for(facts.signal));
  const auto place = [&table](Signal blocks, Signal inodes, const cgroups::Path& directory) {
    table.directories[blocks] = table.directories[inodes] = directory;
  };
  place(Signal::kNodeFs, Signal::kNodeFsInodes,
        settings.nodefs.empty() ? kubelet.root_directory : settings.nodefs);
  place(Signal::kImageFs, Signal::kImageFsInodes, runtime.images);
  place(Signal::kContainerFs, Signal::kContainerFsInodes, runtime.layers);
  // Where layers lie with the images, kubelet's line for those covers both.
  for (const Signal signal : {Signal::kContainerFs, Signal::kContainerFsInodes}) {
    if (runtime.layers != runtime.images) continue;
    table.lines[signal] = line_settings_of(settings, signal, {});
    if (table.lines[signal] == eviction::LineSettings{}) table.directories[signal].clear();
  }
  if (table.beside_kubelet) table.pod_directories = kubelet.root_directory / "pods";
}

}  // namespace

Directory::Directory(Sources sources)
    : sources_(std::move(sources)), known_(sources_.store.load<KnownPods>()) {
  // Without credentials a stored pod could never be marked as evicted, and kubelet would just restart it.
  if (!sources_.cluster.exists()) {
    std::erase_if(known_.by_uid, [](const auto& entry) { return entry.second.owner == Owner::kKubelet; });
    known_.node = {};
  }
}

void Directory::start(std::function<void(const TablePointer&)> on_table) {
  on_table_ = std::move(on_table);
  refresh();
  worker_.start("directory", [this] { return step(); }, scanner_.descriptor());
  saver_.start("pod-store", [this]() -> Duration {
    std::unique_lock lock(mutex_);
    const KnownPods known = known_;
    lock.unlock();
    if (!sources_.store.save(known).ok()) return 30s;
    std::this_thread::sleep_for(250ms);
    return Worker::kUntilPoked;
  });
}

void Directory::stop() {
  worker_.stop();
  saver_.stop();
}

EntryPointer Directory::find(std::string_view uid) const {
  const TablePointer current = table();
  return share_entry(current, current->find(uid));
}

Duration Directory::step() {
  refresh();
  std::this_thread::sleep_for(kShortestRefresh);
  const std::scoped_lock lock(mutex_);
  if (ask_runtime_at_) return *ask_runtime_at_ - Clock::now();
  // Changes are announced, so this is only a safety net.
  return table()->parent ? 60s : 1s;
}

void Directory::refresh() {
  const std::scoped_lock lock(mutex_);
  auto next = std::make_shared<PodTable>();
  const auto runtime_health = sources_.runtime.health();
  next->complete = runtime_health && (!sources_.cluster.exists() || sources_.cluster.health());
  const Facts facts{sources_.cluster.state(), sources_.kubelet.state(),
                    runtime_health && runtime_health->ok(), sources_.runtime.state(), table()};
  next->parent = cgroups::find_pods_parent(cgroups::kMountPoint, facts.kubelet.config.cgroup_root);
  if (next->parent) {
    const auto& handle = facts.previous->parent_handle;
    const bool same =
        handle && facts.previous->parent->path == next->parent->path && handle->limit.read_number();
    next->parent_handle = same ? handle : std::make_shared<ParentHandle>(next->parent->path);
    if (!same) spdlog::info("pods are under {}", next->parent->path.string());
  }

  std::unordered_map<std::uint64_t, const PodEntry*> unmatched;
  for (const PodEntry& entry : facts.previous->pods) unmatched[entry.cgroup_id] = &entry;
  const std::vector<cgroups::PodCgroup> found = scanner_.scan(cgroups::kMountPoint, next->parent);
  next->pods.reserve(found.size());
  for (const cgroups::PodCgroup& cgroup : found) {
    const auto previous = unmatched.find(cgroup.id);
    const bool is_new = previous == unmatched.end();
    PodEntry entry = make_entry(cgroup, facts, is_new ? nullptr : previous->second);
    if (is_leftover(entry)) continue;
    if (is_new && sources_.probes != nullptr) sources_.probes->track(cgroup.id, /*braked=*/false);
    if (!is_new) unmatched.erase(previous);
    next->pods.push_back(std::move(entry));
  }
  for (const auto& [id, entry] : unmatched) {
    if (sources_.probes != nullptr) sources_.probes->untrack(id);
  }

  remember(*next, facts);
  next->beside_kubelet = facts.kubelet.present || sources_.cluster.exists();
  set_lines(sources_.settings, facts.kubelet.config, facts.runtime->filesystems, *next);
  next->node = node_facts(facts);
  table_.set(next);
  on_table_(next);
  ask_runtime(found, *facts.runtime);
}

Pod Directory::identify(const cgroups::PodCgroup& cgroup, const cri::Sandbox* sandbox,
                        const Facts& facts) const {
  const Pod* remembered = find_in(known_.by_uid, cgroup.uid);
  if (const Pod* listed = facts.cluster.pods ? find_in(*facts.cluster.pods, cgroup.uid) : nullptr) {
    Pod pod = *listed;
    if (const Annotations* inherited = find_in(facts.cluster.namespaces, pod.namespace_name)) {
      inherit_ceilings(pod, *inherited);
    } else if (remembered != nullptr) {
      inherit_ceilings(pod, remembered->annotations);
    }
    return pod;
  }
  const bool alone = !sources_.cluster.exists() && !facts.kubelet.present;
  if (sandbox != nullptr && alone && !made_by_kubelet(*sandbox)) {
    return runtime_pod(cgroup, *sandbox, *facts.runtime, sources_.histories(cgroup.uid));
  }
  Pod pod = remembered != nullptr ? *remembered : unknown_pod(cgroup, sandbox);
  if (alone && sandbox == nullptr && cgroup.containers.empty()) {
    pod.owner = Owner::kRuntime;
    pod.finished = true;
  }
  return pod;
}

PodEntry Directory::make_entry(const cgroups::PodCgroup& cgroup, const Facts& facts,
                               const PodEntry* previous) const {
  const cri::Sandbox* sandbox = find_in(facts.runtime->sandboxes, cgroup.uid);
  PodEntry entry{.pod = identify(cgroup, sandbox, facts),
                 .cgroup = cgroup.path,
                 .cgroup_id = cgroup.id,
                 .handle = previous != nullptr ? previous->handle : std::make_shared<PodHandle>(cgroup.path),
                 .sandbox_id = sandbox != nullptr ? sandbox->id : "",
                 .can_stop_gracefully = true};
  entry.pod.is_static = entry.pod.is_static || (sandbox != nullptr && is_static(*sandbox));
  entry.memory = total_resources(entry.pod).memory;
  for (const auto& [id, path] : cgroup.containers) {
    if (id == entry.sandbox_id) continue;
    const RuntimeContainer* known = find_in(facts.runtime->containers, id);
    if (known == nullptr) {
      entry.can_stop_gracefully = false;
      entry.containers_unknown = !facts.runtime_answers;
      continue;
    }
    entry.files.push_back({known->name, id, known->layer, known->details.log_path, known->details.mounts,
                           known->details.mounted_images});
    const Container* spec = entry.pod.find(known->name);
    RunningContainer& container = entry.containers.emplace_back(RunningContainer{
        known->name, id, path,
        spec != nullptr ? spec->stop_signal.value_or(known->stop_signal) : known->stop_signal});
    if (const RunningContainer* before = previous != nullptr ? previous->running(known->name) : nullptr;
        before != nullptr && before->id == id) {
      container.first_process = before->first_process;
    } else if (auto process = cgroups::Process::open_in(path, known->details.pid)) {
      container.first_process = std::make_shared<cgroups::Process>(std::move(*process));
    }
    entry.can_stop_gracefully = entry.can_stop_gracefully && container.first_process;
  }
  if (previous != nullptr) carry_over_files(*previous, entry);
  // We were in our pod before we first saw it.
  const bool holds_agent = previous != nullptr
                               ? previous->protection == Protection::kAgent
                               : std::ranges::contains(cgroups::processes_in(cgroup.path), ::getpid());
  entry.protection = eviction::protection_of(entry.pod, holds_agent, sources_.settings.protect);
  return entry;
}

void Directory::remember(const PodTable& table, const Facts& facts) {
  KnownPods known{.node = facts.cluster.node.value_or(known_.node)};
  for (const PodEntry& entry : table.pods) {
    if (entry.pod.priority) known.by_uid[entry.pod.uid] = entry.pod;
  }
  // Pods that have yet to start hold their requests too.
  if (facts.cluster.pods) {
    for (const auto& [uid, pod] : *facts.cluster.pods) {
      if (!pod.finished) known.by_uid.try_emplace(uid, pod);
    }
  }
  if (known.by_uid == known_.by_uid && known.node == known_.node) return;
  known_ = std::move(known);
  saver_.poke();
}

resize::NodeFacts Directory::node_facts(const Facts& facts) const {
  const kube::KubeletConfig& kubelet = facts.kubelet.config;
  resize::NodeFacts node{known_.node.allocatable_cpu, known_.node.allocatable_memory,
                         kubelet.static_cpu_manager, kubelet.static_memory_manager, kubelet.limited_swap};
  for (const auto& [uid, pod] : known_.by_uid) {
    if (pod.finished) continue;
    const Resources total = total_resources(pod);
    if (node.spare_cpu) *node.spare_cpu -= *total.cpu.request;
    if (node.spare_memory) *node.spare_memory -= *total.memory.request;
  }
  return node;
}

// A container's cgroup appears before the runtime calls it running, so we ask until it does, less and less
// often.
void Directory::ask_runtime(const std::vector<cgroups::PodCgroup>& cgroups, const RuntimeState& runtime) {
  std::set<std::string> ids;
  bool unexplained = false;
  for (const cgroups::PodCgroup& cgroup : cgroups) {
    const cri::Sandbox* sandbox = find_in(runtime.sandboxes, cgroup.uid);
    unexplained = unexplained || (sandbox != nullptr && sandbox->ready && cgroup.containers.empty());
    for (const auto& [id, path] : cgroup.containers) {
      ids.insert(id);
      unexplained = unexplained || !(runtime.containers.contains(id) ||
                                     (sandbox != nullptr && sandbox->id == id && sandbox->ready));
    }
  }
  const Time now = Clock::now();
  const bool changed = ids != container_ids_;
  if (changed) {
    container_ids_ = std::move(ids);
    containers_changed_ = now;
  }
  if (changed || (unexplained && (!ask_runtime_at_ || now >= *ask_runtime_at_))) {
    sources_.runtime.invalidate();
    ask_runtime_at_ = now + std::clamp<Duration>((now - containers_changed_) / 2, 100ms, 30s);
  }
  if (!unexplained) ask_runtime_at_.reset();
}

}  // namespace plimsoll::daemon
