#include "tests/simulation/daemon/node.h"

#include "tests/simulation/daemon/oracle.h"

namespace plimsoll::simulation {
namespace {

constexpr std::int64_t kCores = 4;

Node* current = nullptr;

cri::Resources for_runtime(const Resources& resources) {
  return {.cpu_quota_microseconds = resources.cpu.limit.value_or(Millicores{}).count * kCpuPeriod / 1000,
          .memory_limit_bytes = resources.memory.limit.value_or(Bytes{}).count};
}

std::int64_t in_pages(std::int64_t bytes) { return bytes / 4096 * 4096; }

void limit_pod_cgroup(SimulatedPod& pod) {
  const Resources total = total_resources(pod.object);
  if (total.memory.limit) pod.cgroup->memory_max = in_pages(total.memory.limit->count);
  if (total.cpu.limit) pod.cgroup->cpu_quota = for_runtime(total).cpu_quota_microseconds;
}

}  // namespace

Node& node() { return *current; }

Node::Node(Random& source) : random(source) {
  current = this;
  add_cgroup("/proc");
  add_cgroup(kPodsParent);
}

std::int64_t Node::available() const {
  std::int64_t left = kMemory - outside_;
  for (const SimulatedPod& pod : pods) left -= pod.cgroup ? pod.cgroup->held : 0;
  return left;
}

SimulatedPod* Node::find_pod(const std::string& uid) {
  const auto found =
      std::ranges::find_if(pods, [&uid](const SimulatedPod& pod) { return pod.object.uid == uid; });
  return found == pods.end() ? nullptr : &*found;
}

SimulatedContainer* Node::find_container(const std::string& id) {
  for (SimulatedPod& pod : pods) {
    for (SimulatedContainer& container : pod.containers)
      if (container.cgroup && container.id == id) return &container;
  }
  return nullptr;
}

SimulatedPod* Node::any_pod() {
  return pods.empty() ? nullptr : &*std::next(pods.begin(), random.between(0, std::ssize(pods) - 1));
}

std::shared_ptr<Cgroup> Node::add_cgroup(const std::string& path) {
  ++cgroups_version;
  return cgroups[path] = std::make_shared<Cgroup>(Cgroup{path, ++last_id_});
}

void Node::remove_cgroup(std::shared_ptr<Cgroup>& cgroup) {
  ++cgroups_version;
  cgroups.erase(cgroup->path);
  std::exchange(cgroup, nullptr)->removed = true;
}

Resources Node::any_resources(Qos qos) {
  // Not always whole pages.
  const Bytes memory{random.between(32, 400) * random.one_of<std::int64_t>({kMebibyte, 1'000'000})};
  const Millicores cpu{random.between(1, 20) * 50};
  if (qos == Qos::kBestEffort) return {};
  if (qos == Qos::kGuaranteed || random.one_in(4)) return {{cpu, cpu}, {memory, memory}};
  Resources resources{{cpu / random.between(1, 3), cpu}, {memory / random.between(1, 3), memory}};
  if (random.one_in(5)) resources.cpu.limit.reset();
  if (random.one_in(8)) resources.memory.limit.reset();
  return resources;
}

ResourcesByContainer Node::any_wish(const Pod& pod) {
  ResourcesByContainer wish;
  for (const Container& container : pod.containers) {
    if (!wish.empty() && random.one_in(2)) continue;
    Resources& wished = wish[container.name] =
        any_resources(pod.qos == Qos::kBestEffort || random.one_in(10) ? Qos::kBurstable : pod.qos);
    if (random.one_in(3)) wished.cpu = {};
    if (random.one_in(4)) wished.memory = {};
    if (random.one_in(8)) wished.memory.request.reset();
  }
  return wish;
}

void Node::add_pod() {
  SimulatedPod& pod = pods.emplace_back();
  const std::string uid = fmt::format("p{}", last_id_);
  pod.object = {.uid = uid, .namespace_name = "shop", .name = uid, .priority = random.one_of({0, 0, 100})};
  const std::int64_t reason = random.between(1, 18);
  pod.is_protected = reason <= 3;
  pod.object.is_static = reason == 1;
  if (reason == 2) pod.object.priority = 2'000'000'000;
  if (reason == 3) pod.object.namespace_name = "ops";
  pod.ceiling_factor = random.one_of({1, 2, 3});
  for (const char* key : {annotation::kRescueCeiling, annotation::kCpuCeiling})
    if (pod.ceiling_factor > 1) pod.object.annotations[key] = fmt::format("{}x", pod.ceiling_factor);
  if (random.one_in(2)) pod.object.annotations[annotation::kShrinkMemoryLimit] = "true";

  const Qos wanted = random.one_of({Qos::kBestEffort, Qos::kBurstable, Qos::kBurstable, Qos::kGuaranteed});
  for (const char* name : {"app", "proxy"}) {
    const Resources resources = any_resources(wanted);
    pod.object.containers.push_back({.name = name, .resources = resources, .reported = resources});
    pod.containers.push_back({.name = name});
    oracle::note_asked(pod, {{name, resources}});
    if (!random.one_in(3)) break;
  }
  pod.object.qos = oracle::qos_of(pod.object);
  pod.cgroup = add_cgroup(fmt::format("{}/pod{}", kPodsParent, uid));
  pod.cgroup->pod = &pod;
  limit_pod_cgroup(pod);
  ++objects_version;
}

void Node::change_spec(SimulatedPod& pod, const ResourcesByContainer& changes) {
  pod.object = pod.object.with(changes);
  ++pod.object.generation;
  ++objects_version;
  pod.kubelet_looks_at = Clock::now() + random.between(20ms, 800ms);
}

// Like containerd, it writes back all that it has stored, and so undoes what went round it.
void Node::update_container(SimulatedContainer& container, const cri::Resources& update) {
  cri::Resources& kept = container.stored;
  if (update.memory_limit_bytes > 0) kept.memory_limit_bytes = update.memory_limit_bytes;
  if (update.cpu_quota_microseconds > 0) kept.cpu_quota_microseconds = update.cpu_quota_microseconds;
  if (kept.memory_limit_bytes > 0) container.cgroup->memory_max = in_pages(kept.memory_limit_bytes);
  if (kept.cpu_quota_microseconds > 0) container.cgroup->cpu_quota = kept.cpu_quota_microseconds;
  container.cgroup->memory_high = cgroups::kUnlimited;
}

void Node::end_container(SimulatedContainer& container) {
  container.cgroup->pod->cgroup->held -= container.cgroup->held;
  container.starts_at = Clock::now() + random.between(200ms, 5s);
  container.braked_for = {};
  remove_cgroup(container.cgroup);
}

void Node::end_processes(SimulatedPod& pod) {
  for (SimulatedContainer& container : pod.containers)
    if (container.cgroup) end_container(container);
}

void Node::run_container(SimulatedContainer& container, Duration span) {
  Cgroup& cgroup = *container.cgroup;
  if (random.happens(span, container.growth_per_second == 0 ? 15s : 5s) || !stormy) {
    container.growth_per_second =
        stormy ? random.one_of({0, 0, -30, 2, 20, 80}) * kMebibyte : -100 * kMebibyte;
    container.wanted_millicores = stormy ? random.one_of({10, 10, 10, 1500}) : 10;
  }
  std::int64_t held = cgroup.held + std::min(container.growth_per_second * (span / 1ms) / 1000, available());
  held = std::max(held, kMebibyte);
  const bool braked = held > cgroup.memory_high && held > cgroup.held;
  container.braked_for = braked ? container.braked_for + span : 0s;
  if (braked) {
    held = std::max(cgroup.memory_high, cgroup.held);
    ++cgroup.times_braked;
  }
  cgroup.pod->cgroup->held += held - std::exchange(cgroup.held, held);

  const std::int64_t allowed =
      cgroup.cpu_quota == cgroups::kUnlimited ? kCores * 1000 : cgroup.cpu_quota / 100;
  const std::int64_t used = std::min(container.wanted_millicores, allowed) * (span / 1ms);
  cgroup.cpu_microseconds += used;
  idle_microseconds -= used;
  ++cgroup.periods;
  if (container.wanted_millicores > allowed) ++cgroup.throttled_periods;

  if (held > cgroup.memory_max || cgroup.pod->cgroup->held > cgroup.pod->cgroup->memory_max) {
    trace(fmt::format("the kernel killed {} at {}", container.id, held));
    end_container(container);
  }
}

void Node::actuate_resize(SimulatedPod& pod) {
  using Stage = ResizeProgress::Stage;
  const auto is_applied = [](const Container& container) {
    return container.reported == container.resources;
  };
  if (std::ranges::all_of(pod.object.containers, is_applied) && pod.object.resize.stage == Stage::kSettled)
    return;
  ++objects_version;
  if (stormy && random.one_in(deferral_odds) && !std::ranges::all_of(pod.object.containers, is_applied)) {
    pod.object.resize.stage = random.one_of({Stage::kDeferred, Stage::kInfeasible});
    pod.kubelet_looks_at = Clock::now() + random.between(2s, 15s);
    return trace(fmt::format("kubelet puts off the resize of {}", pod.object.uid));
  }
  pod.object.resize.stage = Stage::kSettled;
  for (std::size_t i = 0; i < pod.containers.size(); ++i) {
    Container& spec = pod.object.containers[i];
    SimulatedContainer& container = pod.containers[i];
    const auto limit = spec.resources.memory.limit;
    if (is_applied(spec)) continue;
    if (container.cgroup && limit && limit->count < container.cgroup->held) {
      pod.object.resize.stage = Stage::kInProgress;
      pod.kubelet_looks_at = Clock::now() + 2s;
      return;
    }
    if (container.cgroup) update_container(container, for_runtime(spec.resources));
    spec.reported = spec.resources;
  }
  trace(fmt::format("kubelet has resized {}", pod.object.uid));
  limit_pod_cgroup(pod);
}

void Node::act_as_kubelet(SimulatedPod& pod) {
  const Time now = Clock::now();
  if (now < faults.kubelet_down || now < faults.runtime_down || !pod.cgroup) return;
  if (now >= pod.torn_down_at) {
    end_processes(pod);
    return remove_cgroup(pod.cgroup);
  }
  if (now >= pod.kubelet_looks_at && now >= faults.api_down) actuate_resize(pod);
  for (std::size_t i = 0; i < pod.containers.size(); ++i) {
    SimulatedContainer& container = pod.containers[i];
    if (container.cgroup || now < container.starts_at) continue;
    container.id = fmt::format("{}-{}-{}", pod.object.uid, container.name, last_id_);
    container.cgroup = add_cgroup(pod.cgroup->path + "/" + container.id);
    container.cgroup->pod = &pod;
    container.cgroup->container = &container;
    container.stored = {};
    update_container(container, for_runtime(*pod.object.containers[i].reported));
  }
}

void Node::begin_outage() {
  const auto [name, fault] = random.one_of({std::pair{"the API server is down", &faults.api_down},
                                            {"the watch stalls", &faults.watch_stalled},
                                            {"resizes are denied", &faults.resizes_denied},
                                            {"the runtime is down", &faults.runtime_down},
                                            {"kubelet is down", &faults.kubelet_down},
                                            {"the state disk is full", &faults.disk_full}});
  const Duration length = random.between(100ms, 20s);
  *fault = Clock::now() + length;
  trace(fmt::format("{} for {} ms", name, length / 1ms));
  count("outage");
}

void Node::advance(Duration span) {
  const Time now = Clock::now();
  if (stormy) {
    if (random.happens(span, between_outages)) begin_outage();
    if (pods.size() < 6 && random.happens(span, 2s)) add_pod();
    if (random.happens(span, 20s))
      outside_ += std::min(random.between(500, 2000) * kMebibyte - outside_, available());
    if (SimulatedPod* pod = random.happens(span, 1min) ? any_pod() : nullptr) pod->torn_down_at = now;
  } else {
    outside_ = 0;
  }
  const std::int64_t idle_before =
      std::exchange(idle_microseconds, idle_microseconds + kCores * (span / 1us));
  for (SimulatedPod& pod : pods) {
    for (SimulatedContainer& container : pod.containers)
      if (container.cgroup) run_container(container, span);
    act_as_kubelet(pod);
  }
  idle_microseconds = std::max(idle_microseconds, idle_before);
  available_before_daemon = available();
  // The object of a pod that has ended stays for a while.
  objects_version +=
      pods.remove_if([now](const SimulatedPod& pod) { return !pod.cgroup && now - pod.torn_down_at > 20s; });
}

}  // namespace plimsoll::simulation
