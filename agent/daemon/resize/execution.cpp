#include "agent/daemon/resize/execution.h"

#include <algorithm>

#include "agent/model/quantity.h"
#include "agent/resize/refusal.h"

namespace plimsoll::daemon {
namespace {

using End = Outcome::End;
using resize::reason_of;
using resize::refuse;
namespace reason = resize::reason;

// Kubelet repeats our update when it sees the record. A lift waits this long for that, and no longer.
constexpr Duration kKubeletEcho = 1s;
// Kubelet retries a deferred resize when a pod leaves, which is worth a short wait.
constexpr Duration kLongestDeferral = 5s;

// Kubelet derives CPU figures from shares and quotas, which cannot express the very smallest.
bool shows(const Resources& reported, const Resources& wanted) {
  const auto same_cpu = [](std::optional<Millicores> a, std::optional<Millicores> b) {
    return std::max(a, std::optional(10_mCPU)) == std::max(b, std::optional(10_mCPU));
  };
  return reported.memory == wanted.memory && same_cpu(reported.cpu.request, wanted.cpu.request) &&
         same_cpu(reported.cpu.limit, wanted.cpu.limit);
}

}  // namespace

Status ResizeParts::reread(const PodEntry& entry) const {
  for (const RunningContainer& container : entry.containers)
    RETURN_IF_ERROR(runtime_view.reread(container.id));
  directory.refresh();
  return absl::OkStatus();
}

Status as_refusal(const Status& from_server) {
  if (absl::IsNotFound(from_server) && !message_of(from_server).contains("pods \"")) {
    return refuse(reason::kUnsupported,
                  "this cluster has no pods/resize, which came with Kubernetes 1.33; the pod was left alone");
  }
  const bool denied = absl::IsPermissionDenied(from_server) || absl::IsInvalidArgument(from_server);
  return denied ? resize::refusal(reason::kDenied, message_of(from_server)) : from_server;
}

Outcome Execution::run() {
  // A running container would be taken for one that has exited, and be left with limits that no spec has.
  if (entry_->containers_unknown)
    return leave_pending(
        absl::UnavailableError("the runtime has not said which of the pod's containers run"));
  Status status = apply_and_record();
  const bool transient = !status.ok() && reason_of(status) == reason::kUnavailable;
  // A rescued container is using its new limit, and a record that may have been made must be seen through.
  const bool is_lift = intent_.cause == resize::Cause::kRescue && !intent_.record_first;
  if (transient && (is_lift || maybe_recorded_ || !server_.ok())) return leave_pending(status);
  if (status.ok()) {
    status = await_agreement();
    if (status.ok()) return finish(End::kDone, status);
    // The spec has it, and the rest is kubelet's.
    if (reason_of(status) == reason::kStuck) return finish(End::kPending, status);
  }
  if (const Status undone = roll_back(); !undone.ok()) {
    Status problem(status.code(), fmt::format("{}; it cannot be rolled back yet: {}", message_of(status),
                                              message_of(undone)));
    status.ForEachPayload([&problem](auto key, const auto& payload) { problem.SetPayload(key, payload); });
    return leave_pending(problem);
  }
  return finish(transient ? End::kFailed : End::kRefused, status);
}

Status Execution::apply_and_record() {
  const resize::Plan& plan = intent_.plan;
  if (plan.restarts) return record(plan.to);
  const Actuator actuator = parts_.actuator(entry_);
  if (intent_.record_first && pod_.with(plan.to) != pod_) {
    const ResourcesByContainer decreases = resize::decreases_of(plan);
    if (decreases != plan.from) RETURN_IF_ERROR(apply({plan.from, decreases}));
    RETURN_IF_ERROR(record(plan.to));
    // The brake is holding the container meanwhile, and this is faster than the runtime.
    if (intent_.cause == resize::Cause::kRescue) actuator.raise_memory(pod_, plan.to).IgnoreError();
  }
  if (!intent_.applied || !actuator.verify(pod_, plan.to).ok()) {
    RETURN_IF_ERROR(apply(plan));
    RETURN_IF_ERROR(actuator.verify(pod_, plan.to));
    intent_.applied = true;
  }
  return record(plan.to);
}

Status Execution::apply(const resize::Plan& plan) { return parts_.actuator(entry_).apply(pod_, plan); }

Status Execution::record(const ResourcesByContainer& target) {
  if (pod_.owner == Owner::kRuntime) {
    // Here the runtime's own spec is the record.
    RETURN_IF_ERROR(parts_.reread(*entry_));
    pod_ = pod_.with(target);
    return absl::OkStatus();
  }
  RETURN_IF_ERROR(server_);
  if (pod_.with(target) == pod_) return absl::OkStatus();
  auto recorded = parts_.cluster->resize(pod_, target, /*dry_run=*/false);
  Status status = as_refusal(recorded.status());
  maybe_recorded_ = !status.ok() && reason_of(status) == reason::kUnavailable;
  if (status.ok()) pod_ = std::move(*recorded);
  return status;
}

Status Execution::check_agreement(const EntryPointer& entry) const {
  using Stage = ResizeProgress::Stage;
  const Pod& pod = entry->pod;
  if (pod.generation < pod_.generation)
    return refuse(reason::kStuck, "the change has not shown in the watch");
  if (pod.resize.stage == Stage::kInfeasible)
    return refuse(reason::kInfeasible, "kubelet cannot make the change: {}", pod.resize.message);
  if (pod.resize.stage == Stage::kDeferred)
    return refuse(reason::kDeferred, "kubelet has no room for the change now: {}", pod.resize.message);
  if (pod.resize.stage == Stage::kInProgress)
    return refuse(reason::kStuck, "{}",
                  pod.resize.message.empty() ? "it is in progress" : pod.resize.message);
  for (const auto& [name, to] : intent_.plan.to) {
    if (entry->running(name) == nullptr)
      return refuse(reason::kStuck, "container {} is not running, and will start with the new values", name);
    const Container* container = pod.find(name);
    if (container == nullptr || !container->reported || !shows(*container->reported, to)) {
      return refuse(reason::kStuck, "the status of container {} has the old values", name);
    }
  }
  const Status verified = parts_.actuator(entry).verify(pod_, intent_.plan.to);
  return verified.ok() ? verified : resize::refusal(reason::kStuck, message_of(verified));
}

Status Execution::await_agreement() {
  if (pod_.owner == Owner::kRuntime) return absl::OkStatus();
  const Time start = Clock::now();
  for (;; std::this_thread::sleep_for(25ms)) {
    const EntryPointer entry = parts_.directory.find(pod_.uid);
    if (!entry || entry->pod.finished) return refuse(reason::kStuck, "the pod ended meanwhile");
    Status status = check_agreement(entry);
    const Duration waited = Clock::now() - start;
    const std::string why = reason_of(status);
    if (status.ok() || why == reason::kInfeasible) return status;
    if (why == reason::kDeferred && waited >= std::min(kLongestDeferral, parts_.settings.resize_timeout))
      return status;
    if (waited >= kKubeletEcho && updating_) updating_.unlock();
    const bool make_way = !updating_ && entry_->handle->rescue_waiting;
    if (waited >= parts_.settings.resize_timeout || make_way || parts_.stop.stop_requested()) {
      return refuse(reason::kStuck, "recorded, but not confirmed by kubelet after {}: {}",
                    to_text(std::chrono::round<std::chrono::seconds>(waited)), message_of(status));
    }
  }
}

Status Execution::roll_back() {
  if (!updating_) {
    updating_.lock();
    if (entry_->handle->rescue_waiting) return absl::UnavailableError("a rescue comes first");
  }
  const resize::Plan back{.from = intent_.plan.to, .to = intent_.plan.from};
  // As after somebody else's change, or with a limit that cannot be removed again.
  if (pod_.owner == Owner::kKubelet && derive_qos(pod_.with(back.to)) != derive_qos(pod_))
    return absl::FailedPreconditionError("that would change the pod's QoS class");
  const bool cgroups_as_before = parts_.actuator(entry_).verify(pod_, back.to).ok();
  // A change of requests alone leaves no trace in the limits.
  const bool applied = !intent_.plan.restarts && (!cgroups_as_before || intent_.applied);
  if (applied) RETURN_IF_ERROR(apply(back));
  intent_.applied = false;
  if (pod_.owner == Owner::kRuntime && !applied) return absl::OkStatus();
  return record(back.to);
}

Outcome Execution::finish(End end, Status problem) {
  const bool undone = end == End::kRefused || end == End::kFailed;
  parts_.ledger
      .change(pod_.uid,
              [&](ResizeAccount& account) {
                if (undone) account.histories = intent_.histories_before;
                account.intent.reset();
                account.generation = std::max(account.generation, pod_.generation);
              })
      .IgnoreError();
  if (undone) parts_.directory.poke();
  return {end, std::move(problem), intent_.plan, intent_.record_first};
}

Outcome Execution::leave_pending(Status problem) {
  intent_.reason = reason_of(problem);
  intent_.problem = fmt::format("{}: {}", intent_.reason, message_of(problem));
  parts_.ledger.change(pod_.uid, [this](ResizeAccount& account) { account.intent = intent_; }).IgnoreError();
  return {End::kPending, std::move(problem), intent_.plan, intent_.record_first};
}

}  // namespace plimsoll::daemon
