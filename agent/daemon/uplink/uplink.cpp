#include "agent/daemon/uplink/uplink.h"

#include <grpcpp/channel.h>
#include <spdlog/spdlog.h>

#include <condition_variable>
#include <random>

#include "agent/api/fleet.grpc.pb.h"
#include "agent/api/status.h"
#include "agent/daemon/uplink/live_meter.h"
#include "agent/daemon/uplink/outbox.h"
#include "agent/model/text.h"
#include "agent/threads/worker.h"

namespace plimsoll::daemon {
namespace {

using Stream = grpc::ClientReaderWriter<v1::Upstream, v1::Downstream>;

constexpr Duration kFirstRetry = 1s;
constexpr Duration kLongestRetry = 30s;
constexpr Duration kJournalCheck = 1s;
constexpr Duration kEvictionTimeout = 10s;

}  // namespace

// The reader makes each stream, and reads it. The writer writes to it from its welcome until it ends.
struct Uplink::State {
  State(const Settings& settings, std::string node, const journal::File& journal)
      : access(settings.aggregator), node_name(std::move(node)), outbox(journal, dice()) {}

  Duration keep_connected();
  Status converse();
  void hear(const v1::Downstream& message, Stream& stream);
  std::optional<v1::Upstream> next_message();
  Duration write();

  const api::AggregatorAccess access;
  const std::string node_name;
  std::mt19937_64 dice{std::uint64_t{std::random_device()()} << 32 | std::random_device()()};
  Hooks hooks;
  std::stop_source stopping;
  Duration retry = kFirstRetry;
  Shared<Status> health{absl::UnavailableError("connecting")};
  std::atomic<bool> has_new_outcomes = false;

  // Never held while the network is waited for.
  std::mutex mutex;
  Outbox outbox;
  std::uint64_t last_eviction = 0;
  std::optional<v1::EvictionRequest> unsent_eviction;
  std::optional<Status> eviction_answer;
  std::condition_variable_any answered;

  // Held during a write.
  std::mutex writing;
  Stream* open_stream = nullptr;
  // Only while the aggregator asks for it.
  std::optional<LiveMeter> live;

  Worker reader;
  Worker writer;
};

Duration Uplink::State::keep_connected() {
  const Time began = Clock::now();
  const Status ended = converse();
  if (stopping.stop_requested()) return Worker::kUntilPoked;
  const Status status = absl::UnavailableError(
      fmt::format("{}: {}", access.address, ended.ok() ? "it hung up" : printable(message_of(ended))));
  if (health.set(status)) spdlog::warn("no aggregator at {}", message_of(status));
  retry = Clock::now() - began > kLongestRetry ? kFirstRetry : std::min(retry * 2, kLongestRetry);
  // Spread out, so that a fleet does not come back all at once.
  return retry / 2 + retry * static_cast<int>(dice() % 100) / 200;
}

Status Uplink::State::converse() {
  ASSIGN_OR_RETURN(const auto channel, api::dial(access));
  grpc::ClientContext call;
  RETURN_IF_ERROR(api::show_token(access, call));
  const std::stop_callback interrupt(stopping.get_token(), [&call] { call.TryCancel(); });
  const std::unique_ptr<Stream> stream = v1::Fleet::Stub(channel).Connect(&call);
  v1::Upstream hello;
  hello.mutable_hello()->set_node(node_name);
  hello.mutable_hello()->set_version(PLIMSOLL_VERSION);
  stream->Write(hello);
  for (v1::Downstream message; stream->Read(&message);) hear(message, *stream);
  const std::scoped_lock lock(writing);
  open_stream = nullptr;
  live.reset();
  return api::from_grpc(stream->Finish());
}

void Uplink::State::hear(const v1::Downstream& message, Stream& stream) {
  if (message.has_welcome()) {
    {
      const std::scoped_lock lock(writing, mutex);
      outbox.resume(message.welcome().stored());
      open_stream = &stream;
      if (const Duration window = message.welcome().live_window_milliseconds() * 1ms; window > 0s)
        live.emplace(window);
    }
    has_new_outcomes = true;
    hooks.on_orders(message.welcome().orders().paused());
    health.set(absl::OkStatus());
    spdlog::info("connected to the aggregator at {}", access.address);
  }
  if (message.has_orders()) hooks.on_orders(message.orders().paused());
  if (message.has_targets() && hooks.on_targets) hooks.on_targets(message.targets());
  const std::scoped_lock lock(mutex);
  if (message.has_stored()) outbox.acknowledge(message.stored());
  if (message.has_eviction() && message.eviction().id() == last_eviction) {
    eviction_answer =
        Status(static_cast<absl::StatusCode>(message.eviction().code()), message.eviction().message());
    answered.notify_all();
  }
  writer.poke();
}

std::optional<v1::Upstream> Uplink::State::next_message() {
  v1::Upstream message;
  if (hooks.outcomes && has_new_outcomes.exchange(false)) {
    *message.mutable_outcomes() = hooks.outcomes();
    return message;
  }
  if (auto usage = live && Clock::now() >= live->due() ? live->read(*hooks.pods()) : std::nullopt) {
    *message.mutable_live() = *std::move(usage);
    return message;
  }
  const std::scoped_lock lock(mutex);
  if (!unsent_eviction) return outbox.next();
  *message.mutable_eviction() = *std::exchange(unsent_eviction, std::nullopt);
  return message;
}

Duration Uplink::State::write() {
  const std::scoped_lock lock(writing);
  if (open_stream == nullptr) return Worker::kUntilPoked;
  const std::optional<v1::Upstream> message = next_message();
  if (message && open_stream->Write(*message)) return 0s;
  return live ? std::min(kJournalCheck, live->due() - Clock::now()) : kJournalCheck;
}

Uplink::Uplink(const Settings& settings, const std::string& node_name, const journal::File& journal)
    : state_(settings.aggregator.address.empty() ? nullptr
                                                 : std::make_unique<State>(settings, node_name, journal)) {}

Uplink::~Uplink() { stop(); }

void Uplink::start(Hooks hooks) {
  if (!state_) return;
  state_->hooks = std::move(hooks);
  state_->reader.start("uplink-reader", [this] { return state_->keep_connected(); });
  state_->writer.start("uplink-writer", [this] { return state_->write(); });
}

void Uplink::stop() {
  if (!state_) return;
  state_->stopping.request_stop();
  state_->reader.stop();
  state_->writer.stop();
}

void Uplink::submit(v1::Summary summary) {
  summary.set_unix_seconds(WallClock::now().time_since_epoch() / 1s);
  const std::scoped_lock lock(state_->mutex);
  state_->outbox.add(std::move(summary));
  state_->writer.poke();
}

void Uplink::note_new_outcomes() {
  if (!state_) return;
  state_->has_new_outcomes = true;
  state_->writer.poke();
}

Status Uplink::evict(const Pod& pod, Duration grace, bool dry_run) {
  if (const Status status = state_->health.get(); !status.ok()) return within("the aggregator", status);
  std::unique_lock lock(state_->mutex);
  v1::EvictionRequest& request = state_->unsent_eviction.emplace();
  request.set_id(++state_->last_eviction);
  request.set_namespace_name(pod.namespace_name);
  request.set_name(pod.name);
  request.set_uid(pod.uid);
  request.set_grace_seconds(std::chrono::ceil<std::chrono::seconds>(grace).count());
  request.set_dry_run(dry_run);
  state_->eviction_answer.reset();
  state_->writer.poke();
  state_->answered.wait_for(lock, state_->stopping.get_token(), kEvictionTimeout,
                            [this] { return state_->eviction_answer.has_value(); });
  state_->unsent_eviction.reset();
  return state_->eviction_answer.value_or(absl::UnavailableError("the aggregator did not answer in time"));
}

Result<std::string> Uplink::health() const {
  if (!state_) return absl::NotFoundError("none");
  const Status status = state_->health.get();
  const std::scoped_lock lock(state_->mutex);
  const Outbox& outbox = state_->outbox;
  const std::string lost =
      outbox.dropped() > 0 ? fmt::format("; {} summaries were dropped", outbox.dropped()) : "";
  if (status.ok()) return state_->access.address + lost;
  return absl::UnavailableError(
      fmt::format("{}; {} summaries wait{}", message_of(status), outbox.waiting(), lost));
}

}  // namespace plimsoll::daemon
