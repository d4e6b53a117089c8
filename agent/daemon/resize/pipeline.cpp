#include "agent/daemon/resize/pipeline.h"

#include "agent/model/quantity.h"
#include "agent/resize/ceiling.h"
#include "agent/resize/refusal.h"

namespace plimsoll::daemon {
namespace {

using End = Outcome::End;
using resize::Cause;
using resize::refuse;
namespace reason = resize::reason;

Outcome refused(Status why) { return {End::kRefused, std::move(why)}; }

void begin(ResizeAccount& account, const Pod& pod, ResizeIntent& intent) {
  account.histories = histories_of(account, pod);
  intent.histories_before = account.intent ? account.intent->histories_before : account.histories;
  account.generation = std::max(account.generation, pod.generation);
  // Only the changes: a lift is planned from the table's pod, whose other values may be out of date.
  for (const auto& [name, to] : intent.plan.to)
    resize::note_resize(account.histories, intent.cause,
                        {{name, to.changed_from(intent.plan.from.at(name))}});
  account.intent = intent;
}

// A plan that changes no value, and so only brings the cgroups back to the spec.
resize::Plan repair_plan(const Pod& pod) {
  resize::Plan plan;
  for (const Container& container : pod.containers) {
    if (container.role != Role::kInit)
      plan.from[container.name] = plan.to[container.name] = container.resources;
  }
  return plan;
}

}  // namespace

struct Pipeline::Turn {
  // First, so that it outlives the lock on it.
  std::shared_ptr<PodHandle> handle;
  std::unique_lock<std::timed_mutex> resizing;
  EntryPointer entry;
  Pod pod;
};

Result<Pipeline::Turn> Pipeline::take_turn(const std::string& pod_uid) const {
  Status gone = refuse(reason::kInvalid, "the pod is not running on this node");
  EntryPointer entry = parts_.directory.find(pod_uid);
  if (!entry) return gone;
  Turn turn{entry->handle, std::unique_lock(entry->handle->resizing, parts_.settings.resize_timeout * 2)};
  if (!turn.resizing) return refuse(reason::kUnavailable, "an earlier resize of this pod is still running");
  turn.entry = parts_.directory.find(pod_uid);
  if (!turn.entry || turn.entry->handle != turn.handle) return gone;
  turn.pod = turn.entry->pod;
  if (turn.pod.owner == Owner::kKubelet && parts_.cluster == nullptr) {
    return refuse(
        reason::kUnavailable,
        "kubelet runs this pod, and plimsolld has no credentials to record a resize; give it --kubeconfig");
  }
  if (turn.pod.is_static) return refuse(reason::kUnsupported, "a static pod cannot be resized in place");
  return turn;
}

// The table may be a moment behind, and a plan must start from the truth.
Status Pipeline::look_again(Turn& turn) const {
  if (turn.pod.owner == Owner::kRuntime) RETURN_IF_ERROR(parts_.reread(*turn.entry));
  if (EntryPointer entry = parts_.directory.find(turn.pod.uid)) turn.entry = std::move(entry);
  if (turn.pod.owner == Owner::kRuntime) {
    turn.pod = turn.entry->pod;
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(turn.pod, parts_.cluster->refetch(turn.pod));
  turn.pod.annotations.merge(Annotations(turn.entry->pod.annotations));
  return absl::OkStatus();
}

// A lift leaves no trace but the cgroup's limit, so this finds one from before a crash as well.
std::optional<ResizeIntent> Pipeline::take_up_lifts(const Turn& turn) const {
  turn.handle->rescue_waiting = false;
  const ResizeAccount account = parts_.ledger.account(turn.pod.uid);
  const Actuator actuator = parts_.actuator(turn.entry);
  ResizeIntent intent = account.intent.value_or(ResizeIntent{.cause = Cause::kRescue});
  ResourcesByContainer lifted;
  for (const auto& [name, admission] : account.admissions) {
    const Container* container = turn.pod.find(name);
    const std::optional<Bytes> held = actuator.memory_limit(name);
    if (container == nullptr || !held) continue;
    const Resources planned = intent.plan.to.contains(name) ? intent.plan.to.at(name) : container->resources;
    const bool above_spec = held > container->resources.memory.limit && held > planned.memory.limit &&
                            held > container->reported.value_or(Resources{}).memory.limit;
    if (!above_spec || container->resources.memory != admission.from || *held > admission.highest_lift())
      continue;
    intent.plan.from.try_emplace(name, container->resources);
    intent.plan.to[name] = lifted[name] =
        planned.overlaid({.memory = resize::limit_moved_to(*held, turn.pod)});
  }
  if (lifted.empty()) return account.intent;
  actuator.raise_memory(turn.pod, lifted).IgnoreError();
  intent.cause = Cause::kRescue;
  intent.applied = intent.record_first = false;
  parts_.ledger.change(turn.pod.uid, [&](ResizeAccount& stored) { begin(stored, turn.pod, intent); })
      .IgnoreError();
  return intent;
}

// `updating` is never held while the server is only being asked, so that a slow one keeps no lift waiting.
void Pipeline::finish_leftovers(Turn& turn) {
  if (parts_.mode.dry_run) return;
  std::unique_lock updating(turn.handle->updating);
  for (std::optional<ResizeIntent> tried; !parts_.stop.stop_requested();) {
    const std::optional<ResizeIntent> found = take_up_lifts(turn);
    if (!found || found == tried) return;
    updating.unlock();
    // During an outage, the last known spec will do for telling the runtime.
    const Status server = look_again(turn);
    if (absl::IsNotFound(server)) return;
    updating.lock();
    std::optional<ResizeIntent> intent = take_up_lifts(turn);
    if (!intent) return;
    intent->plan = resize::rebased(intent->plan, turn.pod);
    Execution execution(parts_, turn.entry, turn.pod, *intent, updating, server);
    const Outcome outcome = execution.run();
    const bool same_trouble =
        outcome.end == End::kPending && intent->reason == resize::reason_of(outcome.problem);
    if (!same_trouble) report(intent->cause, turn.pod, outcome);
    tried = parts_.ledger.account(turn.pod.uid).intent;
    // Not the table's pod: if the watch lags, the lift just recorded would look new.
    turn.pod = execution.pod();
    if (!updating) updating.lock();
  }
}

void Pipeline::settle(const std::string& pod_uid) {
  if (auto turn = take_turn(pod_uid); turn.ok()) finish_leftovers(*turn);
}

Result<bool> Pipeline::admit_on_server(const Pod& pod, const resize::Plan& plan) const {
  if (pod.owner == Owner::kRuntime) return false;
  RETURN_IF_ERROR(as_refusal(parts_.cluster->resize(pod, plan.to, /*dry_run=*/true).status()));
  const auto has_quota = parts_.cluster->has_compute_quota(pod.namespace_name);
  // Without the right to look, assume that there is one.
  if (absl::IsPermissionDenied(has_quota.status())) return true;
  RETURN_IF_ERROR(has_quota.status());
  return *has_quota || resize::adds_limit(plan);
}

Result<Outcome> Pipeline::admit(const Order& order, const Turn& turn) const {
  const ResizeAccount account = parts_.ledger.account(turn.pod.uid);
  if (account.intent)
    return refuse(reason::kUnavailable, "an earlier resize of this pod is not finished ({})",
                  account.intent->problem);
  const resize::Peaks peaks = parts_.peaks.peaks(*turn.entry);
  ASSIGN_OR_RETURN(resize::Wish wish, order.wish(turn.pod, histories_of(account, turn.pod), peaks));
  Outcome outcome{.end = End::kPlanned, .notes = std::move(wish.notes)};
  ASSIGN_OR_RETURN(outcome.plan, resize::plan_resize(turn.pod, wish.resources, peaks,
                                                     parts_.directory.table()->node, order.allow_restart));
  if (outcome.plan.to.empty()) {
    const resize::Plan repair = repair_plan(turn.pod);
    const Status in_step = parts_.actuator(turn.entry).verify(turn.pod, repair.to);
    if (in_step.ok() || turn.pod.resize.stage != ResizeProgress::Stage::kSettled)
      return Outcome{.notes = outcome.notes};
    outcome.notes.push_back(fmt::format("the spec already has these values, but {}", message_of(in_step)));
    outcome.plan = repair;
  } else if (order.cause == Cause::kRescue) {
    // It was admitted beforehand, and a brake is holding the container.
    outcome.record_first = true;
  } else {
    RETURN_IF_ERROR(parts_.runtime.version().status());
    ASSIGN_OR_RETURN(outcome.record_first, admit_on_server(turn.pod, outcome.plan));
  }
  return outcome;
}

Outcome Pipeline::carry_out(const Order& order, Turn& turn) {
  finish_leftovers(turn);

  if (const Status status = look_again(turn); !status.ok()) return refused(status);
  const Result<Outcome> admitted = admit(order, turn);
  if (!admitted.ok()) return refused(admitted.status());
  Outcome outcome = *admitted;
  if (outcome.end == End::kUnchanged || order.dry_run) return outcome;
  if (parts_.mode.dry_run) {
    outcome.notes.emplace_back("plimsolld runs with --dry-run, so nothing was changed");
    return outcome;
  }
  if (parts_.mode.paused)
    return refused(
        refuse(reason::kUnavailable, "Plimsoll is paused on this node; `plimsoll resume` ends that"));

  std::unique_lock updating(turn.handle->updating);
  if (take_up_lifts(turn)) {
    // A rescue came first, so plan again from there.
    updating.unlock();
    return carry_out(order, turn);
  }
  const ResizeAccount before = parts_.ledger.account(turn.pod.uid);
  ResizeIntent intent{.cause = order.cause, .plan = outcome.plan, .record_first = outcome.record_first};
  const Status stored =
      parts_.ledger.change(turn.pod.uid, [&](ResizeAccount& account) { begin(account, turn.pod, intent); });
  // Only a rescue is worth the risk of a crash that leaves no intent behind.
  if (!stored.ok() && order.cause != Cause::kRescue) {
    parts_.ledger.change(turn.pod.uid, [&before](ResizeAccount& account) { account = before; }).IgnoreError();
    return refused(stored);
  }
  Outcome result = Execution(parts_, turn.entry, turn.pod, intent, updating, absl::OkStatus()).run();
  result.notes = std::move(outcome.notes);
  return result;
}

Outcome Pipeline::resize(const Order& order) {
  auto turn = take_turn(order.pod_uid);
  Outcome outcome = turn.ok() ? carry_out(order, *turn) : refused(turn.status());
  if (const EntryPointer entry = turn.ok() ? turn->entry : parts_.directory.find(order.pod_uid);
      entry && !order.dry_run) {
    report(order.cause, entry->pod, outcome);
  }
  return outcome;
}

Status Pipeline::admit_rescue(const std::string& pod_uid, const std::string& container, Bytes ceiling) {
  // It takes no turn, so that a slow server never keeps a lift from being recorded.
  const EntryPointer entry = parts_.directory.find(pod_uid);
  const Container* spec = entry ? entry->pod.find(container) : nullptr;
  if (spec == nullptr) return absl::NotFoundError("the container is gone");
  const Pod& pod = entry->pod;
  if (pod.owner == Owner::kKubelet && parts_.cluster == nullptr)
    return absl::UnavailableError("there are no credentials");
  // A limit above the spec is taken for a lift, so one that kubelet has yet to lower must not be admitted.
  if (const auto held = parts_.actuator(entry).memory_limit(container); held > spec->resources.memory.limit) {
    return absl::UnavailableError("its limit is being changed");
  }
  // Room is for the guard to judge, when the time comes.
  resize::NodeFacts node = parts_.directory.table()->node;
  node.spare_memory.reset();
  const auto plan = resize::plan_resize(pod, {{container, {.memory = resize::limit_moved_to(ceiling, pod)}}},
                                        {}, node, false);
  const Result<bool> record_first = plan.ok() ? admit_on_server(pod, *plan) : plan.status();
  if (!record_first.ok() && resize::reason_of(record_first.status()) == reason::kUnavailable)
    return record_first.status();

  const Admission admission{spec->resources.memory, ceiling, record_first.value_or(false),
                            message_of(record_first.status())};
  bool is_news = false;
  parts_.ledger
      .change(pod_uid,
              [&](ResizeAccount& account) {
                const Admission earlier = std::exchange(account.admissions[container], admission);
                is_news = earlier.refusal.empty();
                if (earlier.from == admission.from && earlier.highest_lift() > admission.highest_lift())
                  account.admissions[container].earlier_ceiling = earlier.highest_lift();
              })
      .IgnoreError();
  if (!record_first.ok() && is_news) {
    parts_.recorder.record(
        kind::kRescueRefused, &pod,
        fmt::format("Container {} cannot be rescued to {}. {}: {}", container, to_quantity(ceiling),
                    resize::reason_of(record_first.status()), admission.refusal));
  }
  return absl::OkStatus();
}

void Pipeline::report(Cause cause, const Pod& pod, const Outcome& outcome) {
  ++counts_[static_cast<std::size_t>(outcome.end)];
  std::string changes = resize::describe(outcome.plan);
  if (changes.empty() && !outcome.plan.to.empty()) changes = "cgroups brought back to the spec";
  const std::string trouble =
      fmt::format("{}: {}{}", resize::reason_of(outcome.problem), message_of(outcome.problem),
                  changes.empty() ? "" : " (" + changes + ")");
  switch (outcome.end) {
    case End::kUnchanged:
      return;
    case End::kPlanned:
      return parts_.recorder.record(kind::kWouldResize, &pod, changes);
    case End::kPending:
      return parts_.recorder.record(kind::kResizePending, &pod, trouble);
    case End::kRefused:
    case End::kFailed: {
      Kind kind = cause == Cause::kRescue ? kind::kRescueRefused : kind::kResizeRefused;
      if (parts_.mode.dry_run) kind.event_reason = {};
      return parts_.recorder.record(kind, &pod, trouble);
    }
    case End::kDone:
      if (cause == Cause::kCpuRelief) return parts_.recorder.record(kind::kCpuRelief, &pod, changes);
      // The guard's own lifts are recorded as rescues when they happen.
      return parts_.recorder.record(
          cause == Cause::kRescue && outcome.record_first ? kind::kRescue : kind::kResize, &pod, changes);
  }
}

}  // namespace plimsoll::daemon
