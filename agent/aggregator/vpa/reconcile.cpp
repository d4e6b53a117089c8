#include "agent/aggregator/vpa/reconcile.h"

#include <algorithm>

namespace plimsoll::aggregator::vpa {
namespace {

constexpr Duration kAdviceLife = 1min;
constexpr Duration kWaitForFirstAdvice = 5s;

// One VPA's pods.
struct Flock {
  std::vector<Replica> replicas;
  // One of each.
  std::vector<const cluster::Blueprint*> blueprints;
  std::set<std::string> owners;
  // Those that it is the first to claim.
  std::vector<Replica> governed;
  const kube::Vpa* outranked_by = nullptr;
};

std::map<const kube::Vpa*, Flock> gather(const cluster::Namespace& space, bool adopt_all) {
  const Claims claims(space, adopt_all);
  std::map<const cluster::Blueprint*, std::vector<const kube::Vpa*>> claimed;
  std::map<const kube::Vpa*, Flock> flocks;
  for (const auto& [name, pod] : space.pods) {
    const auto [entry, is_new] = claimed.try_emplace(pod.blueprint.get());
    if (is_new) entry->second = claims.on(*pod.blueprint);
    const kube::Vpa* governor = claims.governor(entry->second);
    for (const kube::Vpa* vpa : entry->second) {
      Flock& flock = flocks[vpa];
      flock.replicas.push_back({name, &pod});
      if (vpa == governor) flock.governed.push_back({name, &pod});
      if (vpa != governor && governor != nullptr) flock.outranked_by = governor;
      if (!is_new) continue;
      flock.blueprints.push_back(pod.blueprint.get());
      for (std::string& owner : cluster::lineage(space, *pod.blueprint))
        flock.owners.insert(std::move(owner));
    }
  }
  return flocks;
}

// For each workload under the VPA, its containers as their owner wrote them. The pods have what no template
// shows: injected containers, and a LimitRange's defaults.
std::map<std::string, ResourcesByContainer> as_written(const kube::Vpa& vpa, const cluster::Namespace& space,
                                                       const Flock& flock) {
  const auto template_of = [&space](const std::string& reference) {
    const auto found = space.controllers.find(reference);
    return found == space.controllers.end() ? ResourcesByContainer{} : found->second.resources;
  };
  std::map<std::string, ResourcesByContainer> workloads;
  if (space.controllers.contains(vpa.target)) workloads[vpa.target] = template_of(vpa.target);
  for (const cluster::Blueprint* blueprint : flock.blueprints) {
    const std::string workload = cluster::workload_of(space, blueprint->pod.workload);
    ResourcesByContainer& containers = workloads[workload];
    containers.merge(template_of(workload));
    containers.merge(template_of(blueprint->owner));
    for (const Container& container : blueprint->pod.containers) {
      if (container.role == Role::kInit) continue;
      const bool is_injected = !containers.contains(container.name);
      Resources& written = containers[container.name];
      for_each_resource([&](const char*, auto resource) {
        const auto& [request, limit] = container.resources.*resource;
        // Resizes and rescues change a live pod's ratio of limit to request, so the least is assumed.
        if (is_injected || (limit && !(written.*resource).limit))
          written.*resource = {request, limit ? request : std::nullopt};
      });
    }
  }
  return workloads;
}

// The work on one VPA.
struct Reconciler {
  const Surroundings& around;
  const cluster::Namespace& space;
  const kube::Vpa& vpa;
  Flock& flock;
  Memory& memory;
  Decisions& decisions;
  Stance stance = stance_on(vpa, around.state, around.options.adopt_all, around.now);
  int pods_to_resize = 0;

  void run(Budget& budget) {
    if (memory.uid != vpa.uid) memory = {.uid = vpa.uid};
    if (stance.adopted) explain_pods();
    if (stance.applying) {
      apply(budget);
    } else {
      memory.rollout = {};
    }
    if (!stance.recommending) {
      memory.inherited.reset();
      memory.advised_until = {};
    }
    if (stance.recommending && around.inactive.empty()) write_status();
    tell_news();
    decisions.summaries.push_back({vpa.namespace_name, vpa.name, vpa.target, std::string(name_of(vpa.mode)),
                                   stance.adopted, stance.recommending,
                                   static_cast<int>(flock.replicas.size()), pods_to_resize, stance.remarks});
  }

  void tell_news() {
    const bool active = around.inactive.empty();
    std::set<std::string> told = std::exchange(memory.told, {});
    if (!std::exchange(memory.told_the_cluster, active) && active && stance.adopted) told.clear();
    for (const Remark& one : stance.remarks) {
      memory.told.insert(one.reason);
      // A CronJob has no pods most of the time.
      if (!told.contains(one.reason) && one.reason != remark::kNoPods)
        decisions.news.push_back({vpa.name, vpa.uid, one});
    }
  }

  void explain_pods() {
    if (!flock.replicas.empty()) return;
    if (const auto scale = space.scales.find(vpa.target);
        scale != space.scales.end() && !scale->second.selector) {
      add_remark(
          stance.remarks, remark::kUnsupported,
          fmt::format("The scale subresource of {} cannot be used: {}", vpa.target, scale->second.problem));
    }
    add_remark(stance.remarks, remark::kNoPods, fmt::format("No pod belongs to {}.", vpa.target));
  }

  void apply(Budget& budget) {
    if (flock.outranked_by != nullptr) {
      add_remark(
          stance.remarks, remark::kOverlap,
          fmt::format("The older VPA {} targets the same pods, and sizes them.", flock.outranked_by->name));
    }
    const Sizer sizer(vpa, space, flock.owners);
    const auto target = space.controllers.find(vpa.target);
    Situation situation{
        .vpa = vpa,
        .sizer = sizer,
        .options = around.options,
        .replicas = std::move(flock.governed),
        .wanted_replicas = target == space.controllers.end() ? 0 : target->second.replicas.value_or(0),
        .largest_node = around.largest_node,
        .webhook_ready = around.webhook_ready,
        .lasting_advice = status_is_for_days(),
        .acting = around.inactive.empty(),
        .now = around.now};
    const auto& nodes = around.state.in(cluster::kWholeCluster).nodes;
    bool starved = false;
    for (Replica& replica : situation.replicas) {
      const auto node = nodes.find(replica.state->node);
      replica.node_draining = node != nodes.end() && node->second.draining;
      around.ask_daemon(replica);
      // The runtime can miss an OOM kill, and report a plain error.
      const bool ran_short = replica.state->oom_after || around.now < replica.last_shortage + 1h;
      starved = starved || (ran_short && around.now < replica.state->crashed + 1h);
    }
    if (!situation.replicas.empty())
      sizer.explain(situation.replicas.front().state->blueprint->pod, starved, stance.remarks);

    Step step = memory.rollout.advance(situation, budget);
    pods_to_resize = step.pods_to_resize;
    if (step.fails_in_place) memory.steady_until = around.now + 24h;
    if (!situation.acting && pods_to_resize > 0)
      add_remark(stance.remarks, remark::kInactive,
                 fmt::format("Its pods would be resized, but {}.", around.inactive));
    for (Remark& one : step.remarks) stance.remarks.push_back(std::move(one));
    std::ranges::move(step.orders, std::back_inserter(decisions.orders));
    for (const auto& [replica, why] : step.recreations) {
      Pod pod = replica->state->blueprint->pod;
      pod.name = replica->name;
      pod.uid = replica->state->uid;
      decisions.evictions.push_back({vpa.name, std::move(pod), why});
    }
    decisions.wait = std::min(decisions.wait, step.wait);
  }

  recommend::Pace pace() const {
    const bool in_place = vpa.mode == kube::UpdateMode::kAuto ||
                          vpa.mode == kube::UpdateMode::kInPlaceOrRecreate ||
                          vpa.mode == kube::UpdateMode::kInPlace;
    const bool follows = in_place && stance.applying && around.now >= memory.steady_until;
    return follows ? recommend::Pace::kFollowing : recommend::Pace::kSteady;
  }

  // Advice for the next minutes is no reason to evict, and what an earlier aggregator wrote may be just that.
  bool status_is_for_days() const {
    return !stance.recommending || (memory.advised_pace == recommend::Pace::kSteady &&
                                    memory.advised.containers == vpa.status.containers);
  }

  void refresh_advice() {
    if (!memory.inherited) memory.inherited = vpa.status;
    const auto workloads = as_written(vpa, space, flock);
    std::vector<Evidence> evidence;
    for (const auto& [workload, containers] : workloads) {
      for (const auto& [name, advice] : around.advice(workload, pace())) {
        if (!containers.contains(name)) continue;
        Amounts inherited = memory.inherited->containers[name].target;
        // Too little CPU is soon mended where pods are resized in place.
        if (pace() == recommend::Pace::kFollowing) inherited.cpu.reset();
        evidence.push_back({name, containers.at(name), inherited, advice});
      }
    }
    memory.advised = recommend_for(vpa, evidence, around.largest_node, around.options.probation_days);
    // The next pod should find its size even if nothing is known yet, or no pod shows all its containers.
    if (flock.replicas.empty() || evidence.empty())
      memory.advised.containers.merge(std::map(vpa.status.containers));
    if (!memory.advised.containers.empty()) memory.advised.conditions[kProvided] = {};
    memory.advised_until =
        around.now + (evidence.empty() || flock.replicas.empty() ? kWaitForFirstAdvice : kAdviceLife);
    memory.advised_generation = vpa.generation;
    memory.advised_pace = pace();
  }

  void write_status() {
    const bool edited = memory.advised_generation != vpa.generation;
    if (edited || around.now >= memory.advised_until || memory.advised_pace != pace()) refresh_advice();
    if (!flock.replicas.empty()) decisions.wait = std::min(decisions.wait, memory.advised_until - around.now);
    // While the last write has yet to show in the watch, it is the one to compare with.
    const bool in_flight = around.now < memory.sent_at + 10s;
    const kube::VpaStatus& present = in_flight ? memory.sent : vpa.status;
    kube::VpaStatus wanted = with_remarks(memory.advised, stance.remarks, present, around.now);
    if (wanted == present && !edited) return;
    decisions.statuses.push_back({vpa.name, kube::status_patch(vpa, wanted)});
    memory.sent = std::move(wanted);
    memory.sent_at = around.now;
  }
};

}  // namespace

Decisions reconcile(const std::string& namespace_name, const Surroundings& around, Memories& memories,
                    Budget& budget) {
  const cluster::Namespace& space = around.state.in(namespace_name);
  std::erase_if(memories, [&space](const auto& entry) { return !space.vpas.contains(entry.first); });
  Decisions decisions;
  if (space.vpas.empty()) return decisions;
  std::map<const kube::Vpa*, Flock> flocks = gather(space, around.options.adopt_all);
  for (const auto& [name, vpa] : space.vpas)
    Reconciler{around, space, vpa, flocks[&vpa], memories[name], decisions}.run(budget);
  return decisions;
}

}  // namespace plimsoll::aggregator::vpa
