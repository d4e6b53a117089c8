#include "agent/aggregator/fleet/fleet.h"

#include <spdlog/spdlog.h>

#include <set>
#include <shared_mutex>

#include "agent/aggregator/fleet/intake.h"
#include "agent/aggregator/fleet/live.h"
#include "agent/api/fleet.pb.h"
#include "agent/threads/pool.h"
#include "agent/threads/worker.h"

namespace plimsoll::aggregator {
namespace {

// Of messages that wait for the disk, from all nodes together.
constexpr Bytes kMostWaiting = 16_MiB;
// One sync serves all that arrives meanwhile.
constexpr Duration kBetweenCommits = 50ms;
constexpr Duration kWaitForWorkloads = 30s;
// Beyond the window. It outlasts a daemon's restart.
constexpr Duration kLiveHolds = 15s;

struct Member {
  std::shared_ptr<Fleet::Link> link;
  std::optional<v1::Targets> targets;
  std::shared_ptr<const Live> live;
  Ration ration;
  Time last_attached;
};

v1::Downstream with_targets(const v1::Targets& targets) {
  v1::Downstream message;
  *message.mutable_targets() = targets;
  return message;
}

}  // namespace

struct Fleet::State {
  State(History& kept, bool is_dry_run, Duration window)
      : history(kept), dry_run(is_dry_run), live_window(window), paused(kept.stored_pause()) {}

  template <class Hook, class... Arguments>
  void tell(Hook Hooks::* hook, const Arguments&... arguments) {
    const std::shared_lock lock(hooks_mutex);
    if (hooks.*hook) (hooks.*hook)(arguments...);
  }
  std::shared_ptr<Link> link_of(const std::string& node);
  Status enqueue(const std::string& node, v1::Upstream message, Bytes size);
  void keep_live(const std::string& node, v1::LiveUsage usage);
  Status ask_eviction(const std::string& node, const v1::EvictionRequest& request);
  Status evict(const std::string& node, const v1::EvictionRequest& request);
  bool resolve(const std::vector<History::Delivery>& batch);
  Status commit();
  Duration step();

  History& history;
  const bool dry_run;
  const Duration live_window;
  std::mutex pausing;
  std::atomic<bool> paused;
  Shared<Status> health;

  std::shared_mutex hooks_mutex;
  Hooks hooks;

  std::mutex mutex;
  std::map<std::string, Member> members;
  std::vector<History::Delivery> waiting;
  Bytes waiting_size;

  const Time began = Clock::now();
  Time maintained;
  Pool evictions{4, 1000};
  Worker writer;
};

std::shared_ptr<Fleet::Link> Fleet::State::link_of(const std::string& node) {
  const std::scoped_lock lock(mutex);
  const auto found = members.find(node);
  return found == members.end() ? nullptr : found->second.link;
}

Status Fleet::State::enqueue(const std::string& node, v1::Upstream message, Bytes size) {
  const std::scoped_lock lock(mutex);
  if (waiting_size > kMostWaiting) return absl::ResourceExhaustedError("the aggregator's disk is behind");
  if (waiting.empty()) writer.poke();
  waiting_size += std::max(size, Ration::kLeastCost);
  waiting.push_back({node, std::make_shared<v1::Upstream>(std::move(message))});
  return absl::OkStatus();
}

void Fleet::State::keep_live(const std::string& node, v1::LiveUsage usage) {
  if (live_window == 0s) return;
  // The one that it replaces is freed outside the lock.
  auto live = std::make_shared<const Live>(Live{std::move(usage), Clock::now(), WallClock::now()});
  const std::scoped_lock lock(mutex);
  members[node].live.swap(live);
}

Status Fleet::State::evict(const std::string& node, const v1::EvictionRequest& request) {
  if (dry_run || paused) return absl::UnavailableError("the aggregator is paused, or is a dry run");
  const std::shared_lock lock(hooks_mutex);
  if (!hooks.evict) return absl::UnavailableError("the aggregator has no cluster");
  return hooks.evict(node, request);
}

Status Fleet::State::ask_eviction(const std::string& node, const v1::EvictionRequest& request) {
  const bool queued = evictions.add([this, node, request, asker = std::weak_ptr(link_of(node))] {
    const std::shared_ptr<Link> link = link_of(node);
    // A daemon that has gone no longer expects it, and would not record it.
    if (!link || link != asker.lock()) return;
    const Status status = evict(node, request);
    v1::Downstream message;
    message.mutable_eviction()->set_id(request.id());
    message.mutable_eviction()->set_code(static_cast<int>(status.code()));
    message.mutable_eviction()->set_message(message_of(status));
    link->send(std::move(message));
  });
  return queued ? absl::OkStatus() : absl::ResourceExhaustedError("too many evictions are waiting");
}

// False if it is too soon: daemons send their backlog at once, and a key cannot be changed later.
bool Fleet::State::resolve(const std::vector<History::Delivery>& batch) {
  const std::shared_lock lock(hooks_mutex);
  if (hooks.knows_workloads && Clock::now() - began < kWaitForWorkloads && !hooks.knows_workloads())
    return false;
  for (const History::Delivery& delivery : batch) {
    if (delivery.message->has_summary())
      tidy(*delivery.message->mutable_summary(), hooks.workload_of, WallClock::now());
  }
  return true;
}

// What fails to be stored is kept, so that nothing after it is acknowledged first.
Status Fleet::State::commit() {
  std::unique_lock lock(mutex);
  const std::vector<History::Delivery> batch = waiting;
  const Bytes size = waiting_size;
  lock.unlock();
  if (batch.empty()) return absl::OkStatus();
  if (!resolve(batch)) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::vector<Key> short_keys, history.store(batch));
  lock.lock();
  waiting.erase(waiting.begin(), waiting.begin() + std::ssize(batch));
  waiting_size -= size;
  if (!waiting.empty()) writer.poke();
  lock.unlock();

  std::set<std::string> senders;
  for (const History::Delivery& delivery : batch) senders.insert(delivery.node);
  for (const std::string& node : senders) {
    v1::Downstream message;
    *message.mutable_stored() = history.cursor(node);
    if (const std::shared_ptr<Link> link = link_of(node)) link->send(std::move(message));
  }
  for (const Key& key : std::set(short_keys.begin(), short_keys.end())) tell(&Hooks::on_shortage, key);
  return absl::OkStatus();
}

Duration Fleet::State::step() {
  const Time now = Clock::now();
  Status status = commit();
  if (now - maintained >= 1s) {
    maintained = now;
    status.Update(history.maintain(WallClock::now()));
    const std::scoped_lock lock(mutex);
    std::erase_if(members, [now](const auto& entry) {
      const Member& member = entry.second;
      return !member.link && now - member.last_attached > 1h &&
             (!member.targets || member.targets->pods().empty());
    });
  }
  if (health.set(status) && !status.ok()) spdlog::error("{}", message_of(status));
  std::this_thread::sleep_for(kBetweenCommits);
  return 1s;
}

Fleet::Fleet(History& history, bool dry_run, Duration live_window)
    : state_(std::make_unique<State>(history, dry_run, live_window)) {}

Fleet::~Fleet() { stop(); }

void Fleet::start(Hooks hooks) {
  {
    const std::scoped_lock lock(state_->hooks_mutex);
    state_->hooks = std::move(hooks);
  }
  state_->writer.start("history", [this] { return state_->step(); });
}

void Fleet::stop() {
  state_->evictions.stop();
  state_->writer.stop();
  const std::scoped_lock lock(state_->hooks_mutex);
  state_->hooks = {};
}

void Fleet::set_targets(const std::string& node, const v1::Targets& targets) {
  const std::scoped_lock lock(state_->mutex);
  Member& member = state_->members[node];
  member.targets = targets;
  if (member.link) member.link->send(with_targets(targets));
}

bool Fleet::is_connected(const std::string& node) const { return state_->link_of(node) != nullptr; }

std::size_t Fleet::connected_count() const {
  const std::scoped_lock lock(state_->mutex);
  return std::ranges::count_if(state_->members,
                               [](const auto& entry) { return entry.second.link != nullptr; });
}

std::shared_ptr<const Live> Fleet::live(const std::string& node) const {
  const std::scoped_lock lock(state_->mutex);
  const auto found = state_->members.find(node);
  if (found == state_->members.end() || !found->second.live) return nullptr;
  const bool is_fresh = Clock::now() - found->second.live->arrived < state_->live_window + kLiveHolds;
  return is_fresh ? found->second.live : nullptr;
}

bool Fleet::dry_run() const { return state_->dry_run; }

bool Fleet::paused() const { return state_->paused; }

Status Fleet::set_paused(bool paused) {
  const std::scoped_lock pausing(state_->pausing);
  state_->paused = paused;
  v1::Downstream message;
  message.mutable_orders()->set_paused(!acting());
  {
    const std::scoped_lock lock(state_->mutex);
    for (const auto& [node, member] : state_->members) {
      if (member.link) member.link->send(message);
    }
  }
  state_->tell(&Hooks::on_pause_change);
  return state_->history.store_pause(paused);
}

Status Fleet::health() const { return state_->health.get(); }

void Fleet::attach(const std::string& node, const std::shared_ptr<Link>& link) {
  v1::Downstream message;
  *message.mutable_welcome()->mutable_stored() = state_->history.cursor(node);
  message.mutable_welcome()->set_live_window_milliseconds(
      static_cast<std::uint32_t>(state_->live_window / 1ms));
  {
    const std::scoped_lock lock(state_->mutex);
    Member& member = state_->members[node];
    if (member.link) member.link->close(absl::AbortedError("another daemon has connected as this node"));
    member.link = link;
    member.last_attached = Clock::now();
    message.mutable_welcome()->mutable_orders()->set_paused(!acting());
    link->send(std::move(message));
    if (member.targets) link->send(with_targets(*member.targets));
  }
  state_->tell(&Hooks::on_connection, node, true);
}

void Fleet::detach(const std::string& node, const Link& link) {
  {
    const std::scoped_lock lock(state_->mutex);
    const auto found = state_->members.find(node);
    if (found == state_->members.end() || found->second.link.get() != &link) return;
    found->second.link = nullptr;
    found->second.last_attached = Clock::now();
  }
  state_->tell(&Hooks::on_connection, node, false);
}

Status Fleet::receive(const std::string& node, v1::Upstream message) {
  const Bytes size{static_cast<std::int64_t>(message.ByteSizeLong())};
  if (const std::scoped_lock lock(state_->mutex); !state_->members[node].ration.take(size, Clock::now())) {
    return absl::ResourceExhaustedError(
        fmt::format("a node may send {} MiB at once, and then {} KiB a second", Ration::kBurst / 1_MiB,
                    Ration::kEachSecond / 1_KiB));
  }
  if (message.has_summary() || message.has_entry()) return state_->enqueue(node, std::move(message), size);
  if (message.has_eviction()) return state_->ask_eviction(node, message.eviction());
  if (message.has_outcomes()) state_->tell(&Hooks::on_outcomes, node, message.outcomes());
  if (message.has_live()) state_->keep_live(node, std::move(*message.mutable_live()));
  // Anything else is from a later release.
  return absl::OkStatus();
}

}  // namespace plimsoll::aggregator
