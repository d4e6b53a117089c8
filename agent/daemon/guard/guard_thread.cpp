#include "agent/daemon/guard/guard_thread.h"

#include <pthread.h>
#include <spdlog/spdlog.h>

#include <future>

#include "agent/daemon/guard/realtime.h"

namespace plimsoll::daemon {

void GuardThread::start(const Settings& settings, const Mode& mode, const Warden& warden,
                        ebpf::Probes* probes, std::function<void(const Report&)> handle) {
  handle_ = std::move(handle);
  Status health = lock_memory();
  std::promise<Status> prepared;
  std::future<Status> realtime = prepared.get_future();
  thread_ = std::jthread([&, probes, prepared = std::move(prepared)](const std::stop_token& stop) mutable {
    ::pthread_setname_np(::pthread_self(), "guard");
    Guard guard(settings, mode, warden, probes, link_);
    prepared.set_value(become_realtime(kGuardPriority));
    guard.run(stop);
  });
  health.Update(realtime.get());
  if (!health.ok()) spdlog::warn("the guard may be slow under pressure: {}", message_of(health));
  health_.set(health);
  postman_.start("reports", [this] { return deliver_reports(); }, link_.report_bell.descriptor());
}

void GuardThread::stop() {
  if (!thread_.joinable()) return;
  thread_ = {};
  postman_.stop();
  deliver_reports();
}

void GuardThread::send(Command command) {
  const std::scoped_lock lock(send_mutex_);
  if (const auto* table = std::get_if<TablePointer>(&command)) lent_.push_back(*table);
  if (const auto* brakes = std::get_if<BrakesPointer>(&command)) lent_.push_back(*brakes);
  // Only a guard that has stopped leaves its mailbox full for this long.
  for (const Time give_up = Clock::now() + 5s; !link_.commands.send(command) && Clock::now() < give_up;) {
    std::this_thread::sleep_for(1ms);
  }
  link_.command_bell.ring();
  std::erase_if(lent_, [](const auto& table) { return table.use_count() == 1; });
}

Result<Observation> GuardThread::observe(ResourceKind kind, bool with_pods) {
  std::unique_lock lock(observe_mutex_);
  const std::uint64_t ticket = ++tickets_;
  const auto& answer = awaited_[ticket];
  lock.unlock();
  send(command::Observe{ticket, kind, with_pods});
  lock.lock();
  observed_.wait_for(lock, 10s, [&answer] { return answer.has_value(); });
  std::optional<Observation> observation = std::move(awaited_.extract(ticket).mapped());
  if (!observation) return absl::UnavailableError("the guard thread does not answer");
  return std::move(*observation);
}

Duration GuardThread::deliver_reports() {
  link_.report_bell.silence();
  link_.reports.receive_all([this](const Report& message) {
    const auto* observed = std::get_if<report::Observed>(&message);
    if (observed == nullptr) return handle_(message);
    const std::scoped_lock lock(observe_mutex_);
    if (awaited_.contains(observed->ticket)) awaited_[observed->ticket] = observed->observation;
    observed_.notify_all();
  });
  return Worker::kUntilPoked;
}

}  // namespace plimsoll::daemon
