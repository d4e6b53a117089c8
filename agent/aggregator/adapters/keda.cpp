#include "agent/aggregator/adapters/keda.h"

#include <cmath>

#include "agent/aggregator/adapters/demand.h"
#include "agent/api/keda.grpc.pb.h"
#include "agent/api/status.h"

namespace plimsoll::aggregator::adapters {
namespace {

namespace keda = externalscaler;
using Generated = keda::ExternalScaler;
using Admit = std::function<Status(const grpc::ServerContextBase&)>;

constexpr Duration kBetweenLooks = 1s;

void set(keda::Figure& figure, const Trigger& trigger, double value) {
  figure.set_metric("plimsoll-" + trigger.signal);
  figure.set_whole(std::llround(value));
  figure.set_exact(value);
}

// A stream of a value's changes. It lasts until its client or the server goes.
template <class Message>
class Push final : public grpc::ServerWriteReactor<Message> {
 public:
  static std::shared_ptr<Push> open(const Status& admitted) {
    auto push = std::make_shared<Push>();
    push->self_ = push;
    if (!admitted.ok()) push->close(admitted);
    return push;
  }

  // Nothing is queued behind a write that is under way, so offer it again later.
  void offer(const Message& message) {
    const std::scoped_lock lock(mutex_);
    if (closed_ || writing_ || (sent_ && sent_->SerializeAsString() == message.SerializeAsString())) return;
    writing_ = true;
    this->StartWrite(&sent_.emplace(message));
  }

  void OnWriteDone(bool ok) override {
    if (!ok) return OnCancel();
    const std::scoped_lock lock(mutex_);
    writing_ = false;
  }
  void OnCancel() override { close(absl::CancelledError()); }
  void OnDone() override { const std::shared_ptr<Push> last = std::move(self_); }

 private:
  void close(const Status& why) {
    const std::scoped_lock lock(mutex_);
    if (!std::exchange(closed_, true)) this->Finish(api::to_grpc(why));
  }

  std::shared_ptr<Push> self_;
  std::mutex mutex_;
  bool closed_ = false;
  bool writing_ = false;
  std::optional<Message> sent_;
};

// Streams are served by callbacks, so that they hold no thread.
class Scaler final : public Generated::WithCallbackMethod_StreamIsActive<
                         Generated::WithCallbackMethod_StreamMetricSpec<Generated::Service>> {
 public:
  Scaler(const cluster::Mirror& mirror, const Fleet& fleet, Admit admit)
      : mirror_(mirror), fleet_(fleet), admit_(std::move(admit)) {
    pusher_.start("keda", [this] { return push(); });
  }

  grpc::Status GetMetricSpec(grpc::ServerContext* call, const keda::ScaledObjectRef* object,
                             keda::GetMetricSpecResponse* reply) override {
    const Result<Trigger> trigger = trigger_of(*call, *object);
    if (trigger.ok()) *reply = spec_of(*trigger);
    return api::to_grpc(trigger.status());
  }

  grpc::Status GetMetrics(grpc::ServerContext* call, const keda::GetMetricsRequest* request,
                          keda::GetMetricsResponse* reply) override {
    const Result<Trigger> trigger = trigger_of(*call, request->object());
    const Result<Demand> demand = demand_for(trigger);
    if (demand.ok()) set(*reply->add_values(), *trigger, demand->total);
    return api::to_grpc(demand.status());
  }

  grpc::Status IsActive(grpc::ServerContext* call, const keda::ScaledObjectRef* object,
                        keda::IsActiveResponse* reply) override {
    const Result<bool> active = is_active(trigger_of(*call, *object));
    reply->set_active(active.value_or(false));
    return api::to_grpc(active.status());
  }

  grpc::ServerWriteReactor<keda::GetMetricSpecResponse>* StreamMetricSpec(
      grpc::CallbackServerContext* call, const keda::ScaledObjectRef* object) override {
    const Result<Trigger> trigger = trigger_of(*call, *object);
    const auto stream = Push<keda::GetMetricSpecResponse>::open(trigger.status());
    if (trigger.ok()) stream->offer(spec_of(*trigger));
    return stream.get();
  }

  grpc::ServerWriteReactor<keda::IsActiveResponse>* StreamIsActive(
      grpc::CallbackServerContext* call, const keda::ScaledObjectRef* object) override {
    const Result<Trigger> trigger = trigger_of(*call, *object);
    const auto stream = Push<keda::IsActiveResponse>::open(trigger.status());
    if (trigger.ok()) watchers_.write([&](auto& watchers) { watchers.push_back({*trigger, stream}); });
    return stream.get();
  }

 private:
  struct Watcher {
    Trigger trigger;
    std::weak_ptr<Push<keda::IsActiveResponse>> stream;
  };

  static keda::GetMetricSpecResponse spec_of(const Trigger& trigger) {
    keda::GetMetricSpecResponse spec;
    set(*spec.add_targets(), trigger, trigger.target);
    return spec;
  }

  Result<Trigger> trigger_of(const grpc::ServerContextBase& call, const keda::ScaledObjectRef& object) const {
    RETURN_IF_ERROR(admit_(call));
    return parse_trigger(object.namespace_name(), object.name(),
                         {object.metadata().begin(), object.metadata().end()});
  }

  Result<Demand> demand_for(const Result<Trigger>& trigger) const {
    RETURN_IF_ERROR(trigger.status());
    // Half a listing would pass for a workload with few pods.
    if (!mirror_.is_listed()) return absl::UnavailableError("the aggregator has yet to list the cluster");
    return mirror_.read([&](const cluster::State& state) {
      return measure(*trigger, state, std::bind_front(&Fleet::live, &fleet_));
    });
  }

  Result<bool> is_active(const Result<Trigger>& trigger) const {
    if (trigger.ok() && !trigger->activation) return true;
    ASSIGN_OR_RETURN(const Demand demand, demand_for(trigger));
    return demand.active;
  }

  Duration push() {
    const Time began = Clock::now();
    const std::vector<Watcher> watchers = watchers_.write([](auto& all) {
      std::erase_if(all, [](const Watcher& watcher) { return watcher.stream.expired(); });
      return all;
    });
    for (const Watcher& watcher : watchers) {
      const Result<bool> active = is_active(watcher.trigger);
      keda::IsActiveResponse message;
      message.set_active(active.value_or(false));
      if (const auto stream = watcher.stream.lock(); stream && active.ok()) stream->offer(message);
    }
    // Very many triggers must not take a whole core.
    return std::max(kBetweenLooks, 4 * (Clock::now() - began));
  }

  const cluster::Mirror& mirror_;
  const Fleet& fleet_;
  const Admit admit_;
  Shared<std::vector<Watcher>> watchers_;
  Worker pusher_;
};

}  // namespace

std::unique_ptr<grpc::Service> make_scaler(const cluster::Mirror& mirror, const Fleet& fleet, Admit admit) {
  return std::make_unique<Scaler>(mirror, fleet, std::move(admit));
}

}  // namespace plimsoll::aggregator::adapters
