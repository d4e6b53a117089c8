// Pods come, grow, shrink and go on a node that has one scarce resource. The real policy decides, from
// growth rates that the real trends measure, and the oracle judges each step.

#include <array>
#include <list>

#include "agent/eviction/protection.h"
#include "agent/eviction/trend.h"
#include "agent/eviction/victims.h"
#include "agent/settings/settings.h"
#include "tests/simulation/policy/oracle.h"
#include "tests/simulation/simulation.h"

namespace plimsoll::simulation {
namespace {

using enum Rules::Line;

constexpr int kSteps = 1000;

struct Tenant {
  Pod pod;
  PodFacts facts;
  Protection protection = Protection::kNone;
  eviction::Trend trend;
  std::int64_t pace = 0;
  Time paced_until;
  // Tmpfs or files, which stay until the pod is torn down.
  std::int64_t lingering = 0;
  Time exits_at;
  Time torn_down_at = Time::max();
};

class Episode {
 public:
  explicit Episode(Random& random) : random_(random) {}

  void step() {
    const Duration span = random_.one_in(10) ? random_.between(2ms, 20ms) : random_.between(50ms, 1s);
    node_.time += span;
    move_the_world(span);
    inject_faults(span);
    sense();
    const std::vector<std::size_t> victims = decide();
    oracle_.judge(node_, victims);
    evict(victims);
  }

 private:
  // Up to so many thousandths of the capacity.
  std::int64_t up_to(std::int64_t thousandths) { return random_.between(0, capacity_ * thousandths / 1000); }
  std::int64_t choose_capacity();
  Rules choose_rules();
  Settings settings_from_rules() const;
  void add_tenant();
  // Gives the change.
  std::int64_t grow(std::int64_t& held, std::int64_t& pace, std::int64_t limit, Duration span);
  void move_the_world(Duration span);
  void inject_faults(Duration span);
  void sense();
  std::vector<std::size_t> decide();
  void evict(const std::vector<std::size_t>& victims);

  Random& random_;
  const Signal signal_ = random_.one_of(
      {Signal::kMemory, Signal::kMemory, Signal::kNodeFs, Signal::kImageFsInodes, Signal::kPids});
  const ResourceKind kind_ = kind_of(signal_);
  const std::int64_t capacity_ = choose_capacity();
  const Rules rules_ = choose_rules();
  const Settings settings_ = settings_from_rules();
  EvictionOracle oracle_{rules_};

  NodeFacts node_{.time = Time(1h), .available = capacity_};
  std::list<Tenant> tenants_;
  int tenants_made_ = 0;
  std::int64_t outside_ = 0;
  std::int64_t outside_pace_ = 0;

  // The daemon's side.
  Snapshot snapshot_{.kind = kind_};
  eviction::Growth growth_{kind_};
  eviction::LineState line_state_;
  eviction::EvictionCap cap_{static_cast<std::size_t>(rules_.most_evictions), rules_.period};
};

std::int64_t Episode::choose_capacity() {
  const std::int64_t smallest = kind_ == ResourceKind::kPids     ? 1 << 10
                                : kind_ == ResourceKind::kInodes ? 1 << 17
                                                                 : 1 << 30;
  return smallest << random_.between(0, 9);
}

Rules Episode::choose_rules() {
  Rules rules{.kind = kind_,
              .type = random_.one_of({kHard, kHard, kSoft, kKubelets, kKubelets}),
              .line = (capacity_ / 200 + up_to(40)) * 4,
              .kubelet_ranking = random_.one_in(5),
              .most_evictions = random_.one_of({2, 10, 100}),
              .period = 1min};
  if (!is_storage(kind_) && rules.type != kSoft) rules.floor = random_.between(1, rules.line);
  if (rules.type != kKubelets && random_.one_in(2)) rules.minimum_reclaim = up_to(100);
  if (rules.type == kSoft) rules.soft_grace = random_.between(1s, 20s);
  // Kubelet has no line for PIDs unless it is given one.
  if (rules.type == kKubelets && kind_ == ResourceKind::kPids && random_.one_in(2)) rules.line = 0;
  return rules;
}

Settings Episode::settings_from_rules() const {
  const std::string name(name_of(signal_));
  Settings settings{.eviction_soft_grace_period = {{name, rules_.soft_grace}},
                    .eviction_minimum_reclaim = {{name, {Quantity{rules_.minimum_reclaim}}}},
                    .memory_floor = {rules_.floor},
                    .pid_floor = {Quantity{rules_.floor}},
                    .ranking = rules_.kubelet_ranking ? eviction::Ranking::kKubelet : eviction::Ranking::kQos,
                    .protect = {"ops/*", "*/vault-*"}};
  if (rules_.type == kHard) settings.eviction_hard[name].quantity = {rules_.line};
  if (rules_.type == kSoft) settings.eviction_soft[name].quantity = {rules_.line};
  return settings;
}

void Episode::add_tenant() {
  PodFacts facts{
      .name = fmt::format("web-{}", ++tenants_made_),
      .qos = random_.one_of({Qos::kBestEffort, Qos::kBurstable, Qos::kBurstable, Qos::kGuaranteed}),
      .priority = random_.one_of({-10, 0, 0, 0, 1000, 1'999'999'999})};
  if (kind_ != ResourceKind::kPids && facts.qos != Qos::kBestEffort) {
    facts.request = 1 + up_to(150);
    if (facts.qos == Qos::kGuaranteed || random_.one_in(2))
      facts.limit = facts.request + (facts.qos == Qos::kGuaranteed ? 0 : up_to(500));
  }
  facts.held =
      std::min({up_to(random_.one_of({1, 50, 250})), facts.limit.value_or(capacity_), node_.available});
  node_.available -= facts.held;

  Pod pod{.uid = facts.name,
          .namespace_name = random_.one_of({"shop", "ops-2", "kube-system"}),
          .name = facts.name,
          .qos = facts.qos,
          .priority = facts.priority};
  facts.is_protected = random_.one_in(4);
  const std::int64_t reason = facts.is_protected ? random_.between(1, 7) : 0;
  pod.is_static = reason == 1;
  pod.finished = reason == 2;
  if (reason == 3) pod.priority.reset();
  if (reason == 4) pod.priority = random_.one_of({2'000'000'000, 2'000'001'000});
  if (reason == 5) pod.namespace_name = "ops";
  if (reason == 6) pod.name = "vault-0";
  const Protection protection = eviction::protection_of(pod, /*holds_agent=*/reason == 7, settings_.protect);
  tenants_.push_back({std::move(pod), std::move(facts), protection, eviction::Trend(kind_)});
}

std::int64_t Episode::grow(std::int64_t& held, std::int64_t& pace, std::int64_t limit, Duration span) {
  if (random_.happens(span, pace == 0 ? 60s : 8s))
    pace = pace != 0 ? 0 : up_to(random_.one_of({1, 10, 100})) * (random_.one_in(5) ? -1 : 1);
  const std::int64_t change =
      std::clamp(pace * (span / 1ms) / 1000, -held, std::min(limit - held, node_.available));
  held += change;
  node_.available -= change;
  return change;
}

void Episode::move_the_world(Duration span) {
  if (tenants_.size() < 14 && random_.happens(span, tenants_.size() < 6 ? 1s : 10s)) add_tenant();
  grow(outside_, outside_pace_, capacity_ / 2, span);
  for (Tenant& tenant : tenants_) {
    PodFacts& facts = tenant.facts;
    if (facts.evicted_at && node_.time >= tenant.exits_at) {
      node_.available += std::exchange(facts.held, tenant.lingering) - tenant.lingering;
      tenant.pace = 0;
    } else if (!facts.evicted_at) {
      grow(facts.held, tenant.pace, facts.limit.value_or(capacity_), span);
      // It ends by itself; sooner if the kernel or kubelet has to step in.
      if (random_.happens(span, node_.available == 0 ? 20s : 5min)) tenant.torn_down_at = node_.time;
    }
    // Growth that ended two steps ago must no longer be held against it.
    if (tenant.pace > 0) tenant.paced_until = node_.time + 2s;
    facts.highest_true_growth =
        node_.time > tenant.paced_until ? 0 : std::max(facts.highest_true_growth, tenant.pace);
    if (node_.time >= tenant.torn_down_at) node_.available += facts.held;
  }
  tenants_.remove_if([this](const Tenant& tenant) { return node_.time >= tenant.torn_down_at; });
  if (kind_ == ResourceKind::kMemory) node_.active_cache = random_.between(0, node_.available);
}

void Episode::inject_faults(Duration span) {
  for (Tenant& tenant : tenants_) {
    if (random_.happens(span, tenant.facts.measured ? 3min : 3s))
      tenant.facts.measured = !tenant.facts.measured;
  }
  if (kind_ == ResourceKind::kMemory && random_.happens(span, node_.thrashing ? 3s : 1min))
    node_.thrashing = !node_.thrashing;
  if (is_storage(kind_) && random_.happens(span, 5s)) {
    using enum Readiness;
    snapshot_.readiness = random_.one_of({kReady, kReady, kUnmeasured, kReliefUnderWay});
    node_.ready = snapshot_.readiness == kReady;
  }
  // The daemon restarts, and has seen no growth yet.
  if (random_.happens(span, 3min)) {
    growth_ = eviction::Growth(kind_);
    line_state_ = {};
    for (Tenant& tenant : tenants_) tenant.trend = eviction::Trend(kind_);
  }
}

void Episode::sense() {
  Reading reading{
      signal_, {capacity_}, {node_.available}, {node_.available - node_.active_cache}, node_.thrashing};
  growth_.judge(node_.time, {capacity_ - node_.available}, reading);
  snapshot_.time = node_.time;
  snapshot_.signals = {reading};
  snapshot_.pods.clear();
  node_.pods.clear();
  Quantity pods_growth;
  for (Tenant& tenant : tenants_) {
    PodFacts& facts = tenant.facts;
    PodReading& pod = snapshot_.pods.emplace_back(PodReading{
        &tenant.pod, {Quantity{facts.request}}, tenant.protection, std::nullopt, facts.evicted_at});
    if (facts.limit) pod.allowance.limit = Quantity{*facts.limit};
    const Quantity held{facts.held};
    const Quantity growth = facts.measured ? tenant.trend.sustained(node_.time, held) : Quantity{};
    tenant.trend.add(node_.time, held);
    if (facts.measured) pod.usage = PodUsage{held, {tenant.lingering}, held + held / 8, growth};
    pods_growth += growth;
    facts.growth = growth.count;
    node_.pods.push_back(facts);
  }
  snapshot_.outside_growth_per_second =
      eviction::growth_outside(pods_growth, reading.sustained_growth_per_second);
  node_.growth = reading.sustained_growth_per_second.count;
  node_.outside_growth = snapshot_.outside_growth_per_second.count;
}

std::vector<std::size_t> Episode::decide() {
  // Beside a line of our own, kubelet's must make no difference.
  const eviction::Threshold kubelets{Quantity{rules_.type == kKubelets ? rules_.line : capacity_ / 3}};
  const eviction::LineSettings settings = line_settings_of(settings_, signal_, kubelets);
  const eviction::Lines lines = rules_.type == kSoft ? eviction::soft_lines_for(settings, {capacity_})
                                                     : eviction::lines_for(settings, {capacity_});
  const auto shortage = eviction::assess(snapshot_.signals.front(), lines, node_.time, line_state_);
  if (!shortage) return {};
  const eviction::Decision decision = eviction::decide(snapshot_, *shortage, settings_.ranking);
  std::vector<std::size_t> victims;
  victims.reserve(decision.victims.size());
  for (const eviction::Candidate& victim : decision.victims) victims.push_back(victim.index);
  if (victims.empty() || cap_.allows_at(victims.size(), node_.time) > node_.time) return victims;
  if (shortage->trigger == eviction::Trigger::kSoftLine) count("victim at a soft line");
  if (shortage->trigger == eviction::Trigger::kAheadOfKubelet) count("victim ahead of kubelet");
  if (decision.verdict == eviction::Decision::Verdict::kLastResort) count("victim of last resort");
  return victims;
}

void Episode::evict(const std::vector<std::size_t>& victims) {
  if (cap_.allows_at(victims.size(), node_.time) > node_.time) return count("cure held by the cap");
  if (victims.size() > 1) count("cure with several victims");
  for (const std::size_t index : victims) {
    constexpr std::array kNames = {"memory", "disk", "inodes", "PIDs"};
    count(fmt::format("victim for {}", kNames[static_cast<std::size_t>(kind_)]));
    cap_.count(node_.time);
    oracle_.note_eviction(node_.time);
    Tenant& victim = *std::next(tenants_.begin(), static_cast<std::ptrdiff_t>(index));
    trace(fmt::format("evicted {}, which held {}, with {} available", victim.pod.uid, victim.facts.held,
                      node_.available));
    victim.facts.evicted_at = node_.time;
    victim.lingering = is_storage(kind_) ? victim.facts.held : random_.one_in(4) ? victim.facts.held / 2 : 0;
    // Now and then it is stuck in the kernel.
    victim.exits_at = node_.time + random_.between(0s, random_.one_in(10) ? 1min : 2s);
    victim.torn_down_at = victim.exits_at + random_.between(1s, 20s);
  }
}

}  // namespace

void run_policy_episode(Random& random) {
  Episode episode(random);
  for (int step = 0; step < kSteps; ++step) {
    count_step();
    episode.step();
  }
}

}  // namespace plimsoll::simulation
