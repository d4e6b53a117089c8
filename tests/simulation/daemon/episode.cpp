// The daemon's own parts, from discovery to the stored intents, go through a storm of growth, orders, outages
// and crashes. Then the node calms down, and all that was begun must end.

#include "agent/daemon/evict/bookkeeper.h"
#include "agent/daemon/resize/brake_keeper.h"
#include "agent/daemon/resize/cpu_reliever.h"
#include "tests/simulation/daemon/oracle.h"
#include "tests/simulation/daemon/threads.h"

namespace plimsoll::simulation {
namespace {

using namespace daemon;

// A limit may have to wait ten minutes for a peak to be forgotten.
constexpr Duration kLongestRecovery = 12min;

// Wired as in daemon.cpp, and never stopped in good order.
struct RunningDaemon {
  void start() {
    guard.start(settings, mode, warden, nullptr, [this](const Report& report) {
      if (const auto* decided = std::get_if<report::Decided>(&report)) bookkeeper.note(*decided);
      if (const auto* braked = std::get_if<report::Braked>(&report)) brakes.note(*braked);
      if (std::holds_alternative<report::Emptied>(report)) bookkeeper.poke();
    });
    directory.start([this](const TablePointer& table) {
      guard.send(table);
      bookkeeper.poke();
      brakes.poke();
      cpu_reliever.poke();
    });
    for (const TablePointer table = directory.table(); const PodEntry& entry : table->pods)
      ledger.recover(entry.pod.uid);
    runtime_view.start([this] { directory.poke(); });
    cluster_view.start([this] { directory.poke(); }, {});
    bookkeeper.start();
    peaks.start();
    brakes.start();
    cpu_reliever.start();
  }

  const Settings settings{.state_dir = kStateDirectory,
                          .eviction_hard = {{"memory.available", {Quantity{kLine}}}},
                          .memory_floor = 100_MiB,
                          .protect = {"ops/*"},
                          .max_evictions = 10,
                          .max_evictions_period = 1min,
                          .resize_timeout = 10s,
                          .cpu_relief_hold = 5s};
  const Warden warden = Warden::start().value();
  const Store store{settings.state_dir};
  Mode mode;
  const KubeletView kubelet{settings};
  const cri::Client runtime{""};
  kube::Cluster cluster{{}, "node"};
  ClusterView cluster_view{&cluster};
  RuntimeView runtime_view{runtime};
  Recorder recorder{settings.state_dir, nullptr, {}};
  Ledger ledger{store, /*dry_run=*/false, [this](const std::string& uid) {
                  const EntryPointer entry = directory.find(uid);
                  return entry ? entry->cgroup : cgroups::Path();
                }};
  Directory directory{{settings, store, cluster_view, kubelet, runtime_view, nullptr, {}}};
  GuardThread guard;
  Bookkeeper bookkeeper{{settings, store, directory, cluster_view, &cluster, runtime, guard, recorder}};
  PeakTracker peaks{directory};
  const ResizeParts parts{settings, mode,   directory, runtime_view, runtime,
                          &cluster, ledger, peaks,     recorder};
  Pipeline pipeline{parts};
  Jobs jobs;
  BrakeKeeper brakes{{mode, directory, ledger, pipeline, jobs, guard, warden, recorder, nullptr}};
  CpuReliever cpu_reliever{parts, pipeline, jobs};
};

class Episode {
 public:
  explicit Episode(Random& random) : random_(random), node_(random) {
    reset_time(std::bind_front(&Episode::move_the_world, this));
  }

  void run() {
    const Time calm_at = Clock::now() + random_.between(20s, 3min);
    while (Clock::now() < calm_at) step();
    trace("the storm is over");
    node_.stormy = false;
    node_.faults = {};
    const Time give_up = Clock::now() + kLongestRecovery;
    while (!daemon_ || !oracle::loose_end(node_).empty()) {
      if (Clock::now() >= give_up) fail(invariant::kEnds, oracle::loose_end(node_));
      step();
    }
  }

 private:
  void step() {
    try {
      if (!daemon_ && Clock::now() >= restart_at_) {
        trace("the daemon starts");
        (daemon_ = std::make_unique<RunningDaemon>())->start();
      }
      take_step();
    } catch (const Crash&) {
      trace("the daemon crashes");
      daemon_.reset();
      restart_at_ = Clock::now() + random_.between(0s, 5s);
      oracle::note_crash(node_);
      // Troubles come together.
      if (random_.one_in(2)) node_.begin_outage();
      // The warden's work.
      for (const auto& [path, cgroup] : node_.cgroups) cgroup->memory_high = cgroups::kUnlimited;
    }
  }

  void move_the_world(Duration span) {
    node_.advance(span);
    oracle::judge_brakes(node_);
    SimulatedPod* pod = node_.stormy ? node_.any_pod() : nullptr;
    if (pod != nullptr && random_.happens(span, 1min)) edit_with_kubectl(*pod);
    if (!daemon_) return;
    if (std::exchange(cgroups_seen_, node_.cgroups_version) != node_.cgroups_version)
      daemon_->directory.poke();
    if (pod != nullptr && random_.happens(span, 5s)) order(pod->object);
    const bool paused = daemon_->mode.paused;
    if (node_.stormy ? random_.happens(span, paused ? 5s : 2min) : paused) {
      trace(paused ? "resumed" : "paused");
      daemon_->mode.paused = !paused;
      daemon_->brakes.poke();
    }
  }

  void edit_with_kubectl(SimulatedPod& pod) {
    const ResourcesByContainer wish = node_.any_wish(pod.object);
    if (pod.object.is_static || !oracle::is_valid(pod.object.with(wish))) return;
    trace("a person edits " + pod.object.uid);
    oracle::note_asked(pod, wish);
    node_.change_spec(pod, wish);
  }

  void order(const Pod& pod) {
    const bool by_hand = random_.one_in(2);
    const auto wish = [this, by_hand](const Pod& now, const resize::Histories& histories,
                                      const resize::Peaks& peaks) {
      Result<resize::Wish> wished = resize::Wish{node_.any_wish(now)};
      resize::Recommendation advice;
      for (const auto& [name, resources] : wished->resources)
        advice.containers[name] = {resources.cpu.request, resources.memory.request, random_.one_in(4)};
      if (!by_hand) wished = resize::follow(advice, now, histories, peaks);
      if (SimulatedPod* asked = node_.find_pod(now.uid); asked != nullptr && wished.ok())
        oracle::note_asked(*asked, wished->resources);
      return wished;
    };
    const Order order{pod.uid, by_hand ? resize::Cause::kManual : resize::Cause::kRecommendation, wish};
    daemon_->jobs.start("order", [this, order] { daemon_->pipeline.resize(order); });
  }

  Random& random_;
  Node node_;
  std::unique_ptr<RunningDaemon> daemon_;
  Time restart_at_;
  std::uint64_t cgroups_seen_ = 0;
};

}  // namespace

void run_daemon_episode(Random& random) { Episode(random).run(); }

}  // namespace plimsoll::simulation
