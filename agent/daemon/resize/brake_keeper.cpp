#include "agent/daemon/resize/brake_keeper.h"

#include "agent/model/quantity.h"
#include "agent/resize/ceiling.h"
#include "agent/resize/refusal.h"
#include "agent/resize/rescue.h"
#include "cgroups/brake.h"

namespace plimsoll::daemon {
namespace {

// The runtime and systemd reset memory.high without a word, so it is checked this often.
constexpr Duration kCheckEvery = 500ms;
constexpr Duration kRestAfterRefusal = 10s;
// Quotas and LimitRanges change, so an answer does not hold for ever.
constexpr Duration kAdmissionLifetime = 2min;

std::string explain(const report::Braked& braked) {
  using Result = report::Braked::Result;
  const std::string opening = fmt::format("Container {} needed {} of its {} limit", braked.brake->container,
                                          approximately(braked.demand), to_quantity(braked.brake->limit));
  if (braked.result == Result::kLifted)
    return fmt::format("{}, so the limit was lifted to {}.", opening, to_quantity(braked.new_limit));
  const char* why = braked.result == Result::kNoMargin ? "the node has no memory to spare above its lines"
                    : braked.result == Result::kNoRoom
                        ? "the node has no unrequested memory for a larger request"
                        : "the lift could not be made in time";
  return fmt::format("{}, but {}. Its brake is released.", opening, why);
}

}  // namespace

void BrakeKeeper::start() {
  worker_.start("brakes", [this] { return step(); });
}

void BrakeKeeper::stop() {
  worker_.stop();
  for (auto& [id, slot] : slots_) release(slot);
}

void BrakeKeeper::note(const report::Braked& braked) {
  using Result = report::Braked::Result;
  const Brake& brake = *braked.brake;
  if (braked.result == Result::kAskedForLift) return lift_through_pipeline(brake, braked.new_limit);
  poke();
  const EntryPointer entry = parts_.directory.find(brake.pod_uid);
  if (!entry || braked.result == Result::kLimitChanged) return;
  // A container that sits in the gap meets the same refusal at each new try.
  if (braked.result != Result::kLifted && brake.handle->refusal_recorded.exchange(true)) return;
  parts_.recorder.record(braked.result == Result::kLifted ? kind::kRescue : kind::kRescueRefused, &entry->pod,
                         explain(braked));
}

void BrakeKeeper::lift_through_pipeline(const Brake& brake, Bytes limit) {
  const Order order{.pod_uid = brake.pod_uid,
                    .cause = resize::Cause::kRescue,
                    .wish = [name = brake.container, limit](const Pod& pod, const auto&, const auto&) {
                      const Container* container = pod.find(name);
                      if (container == nullptr || container->resources.memory.limit >= limit)
                        return resize::Wish{};
                      return resize::Wish{{{name, {.memory = resize::limit_moved_to(limit, pod)}}}};
                    }};
  parts_.jobs.start(fmt::format("lift {} {}", brake.pod_uid, brake.container),
                    [this, order, handle = brake.handle] {
                      if (parts_.pipeline.resize(order).end != Outcome::End::kDone) {
                        handle->refusal_recorded = true;
                        handle->armed = false;
                      }
                      poke();
                    });
}

void BrakeKeeper::settle_if_due(const PodEntry& entry, const ResizeAccount& account, Time now) {
  const std::string key = "settle " + entry.pod.uid;
  const bool first_look = !last_started_.contains(key);
  // A refusal is unlikely to change soon, unlike an outage.
  const bool refused = account.intent && !account.intent->reason.empty() &&
                       account.intent->reason != resize::reason::kUnavailable;
  const bool retry = account.intent && (first_look || now - last_started_[key] >= (refused ? 15s : 2s));
  const bool maybe_lifted = entry.handle->rescue_waiting ||
                            (first_look && !account.admissions.empty() && !entry.containers.empty());
  if (!retry && !maybe_lifted) return;
  if (parts_.jobs.start(key, [this, uid = entry.pod.uid] { parts_.pipeline.settle(uid); }))
    last_started_[key] = now;
}

void BrakeKeeper::readmit_if_due(const PodEntry& entry, const std::string& container, Bytes ceiling,
                                 bool stale, Time now) {
  const std::string key = fmt::format("admit {} {} {}", entry.pod.uid, container, ceiling.count);
  const auto last = last_started_.find(key);
  if (last != last_started_.end() && now - last->second < (stale ? 1s : kAdmissionLifetime)) return;
  const auto job = [this, uid = entry.pod.uid, container, ceiling] {
    if (parts_.pipeline.admit_rescue(uid, container, ceiling).ok()) poke();
  };
  if (parts_.jobs.start(key, job)) last_started_[key] = now;
}

BrakeKeeper::Wanted BrakeKeeper::judge(const PodEntry& entry, const Container& container,
                                       const ResizeAccount& account, Time now) {
  const resize::History history = histories_of(account, entry.pod).at(container.name);
  const Bytes limit = *container.resources.memory.limit;
  Wanted wanted{{.pod_uid = entry.pod.uid,
                 .container = container.name,
                 .pod_handle = entry.handle,
                 .limit = limit,
                 .resting_limit = history.resting.memory.limit.value_or(limit),
                 .request_follows = entry.pod.qos == Qos::kGuaranteed}};
  const auto blocked = [&wanted](std::string obstacle) {
    wanted.obstacle = std::move(obstacle);
    return wanted;
  };
  const auto annotated = resize::rescue_ceiling(entry.pod, history);
  wanted.owner_must_mend = !annotated.ok();
  if (!annotated.ok()) return blocked(message_of(annotated.status()));
  const Bytes ceiling = annotated->value_or(Bytes{}).rounded_down(64_KiB);
  if (ceiling <= limit) return blocked("its limit is at the ceiling");
  if (!parts_.mode.acting()) return blocked("Plimsoll is paused or in a dry run");

  const auto admission = account.admissions.find(container.name);
  const bool stale = admission == account.admissions.end() ||
                     admission->second.from != container.resources.memory ||
                     admission->second.ceiling != ceiling;
  if (!account.intent) readmit_if_due(entry, container.name, ceiling, stale, now);
  if (stale) return blocked("the ceiling has not been admitted yet");
  if (!admission->second.refusal.empty()) return blocked(admission->second.refusal);
  if (!parts_.warden.is_alive())
    return blocked("the warden process is gone, so nobody would release a brake");
  if (!parts_.warden.guard_is_running()) return blocked("the guard is not running");
  wanted.brake.ceiling = ceiling;
  wanted.brake.record_first = admission->second.record_first;
  return wanted;
}

void BrakeKeeper::release(Slot& slot) const {
  slot.handle->armed = false;
  if (!std::exchange(slot.braked, false)) return;
  cgroups::release_brake(slot.cgroup);
  if (parts_.probes != nullptr) parts_.probes->untrack(slot.cgroup_id);
}

std::string BrakeKeeper::enforce(Slot& slot, const Wanted& wanted, Time now) const {
  slot.limit = {cgroups::File::for_reading(slot.cgroup / "memory.max").read_number().value_or(0)};
  std::string obstacle = wanted.obstacle;
  if (obstacle.empty() && !resize::is_kernel_rounding_of(slot.limit, wanted.brake.limit))
    obstacle = "its limit is being changed";
  if (obstacle.empty() && slot.braked && !slot.handle->armed) slot.rest_until = now + kRestAfterRefusal;
  if (obstacle.empty() && now < slot.rest_until) obstacle = "a lift was refused a moment ago";
  if (obstacle.empty()) {
    if (!std::exchange(slot.braked, true)) {
      if (parts_.probes != nullptr) parts_.probes->track(slot.cgroup_id, /*braked=*/true);
      slot.handle->armed = true;
    }
    obstacle = message_of(cgroups::set_brake(slot.cgroup, resize::brake_for(wanted.brake.limit).count));
    // The guard let go while that was being written, so look again before it can bite.
    if (!slot.handle->armed) poke();
  }
  if (!obstacle.empty()) release(slot);
  return obstacle;
}

Duration BrakeKeeper::step() {
  const TablePointer table = parts_.directory.table();
  if (!table->complete) return Worker::kUntilPoked;
  const Time now = Clock::now();
  parts_.ledger.keep_only([this](const std::string& uid) { return parts_.directory.find(uid) != nullptr; });
  parts_.ledger.catch_up_disk(now);
  std::erase_if(last_started_, [now](const auto& job) { return now - job.second > 2 * kAdmissionLifetime; });

  struct Item {
    const PodEntry* entry;
    Slot* slot;
    Wanted wanted;
  };
  std::vector<Item> items;
  std::map<std::string, Slot> slots;
  auto brakes = std::make_shared<BrakeTable>();
  bool busy = false;
  for (const PodEntry& entry : table->pods) {
    const ResizeAccount account = parts_.ledger.account(entry.pod.uid);
    settle_if_due(entry, account, now);
    const bool opted_in = entry.pod.annotated(annotation::kRescueCeiling) && !entry.pod.finished;
    busy = busy || opted_in || account.intent;
    for (const Container& container : entry.pod.containers) {
      if (!opted_in || !container.resources.memory.limit || container.role == Role::kInit) continue;
      // Judged even before it runs, so that the admission is ready when it does.
      Wanted wanted = judge(entry, container, account, now);
      const RunningContainer* running = entry.running(container.name);
      if (running == nullptr) continue;
      slots.insert(slots_.extract(running->id));
      Slot& slot = slots[running->id];
      if (!slot.handle)
        slot = {running->cgroup, cgroups::cgroup_id(running->cgroup).value_or(0),
                std::make_shared<BrakeHandle>(running->cgroup)};
      wanted.brake.handle = slot.handle;
      brakes->push_back(wanted.brake);
      items.push_back({&entry, &slot, std::move(wanted)});
    }
  }
  for (auto& [id, slot] : slots_) release(slot);
  slots_ = std::move(slots);
  // The guard must know of a brake before it is on.
  if (*brakes != *published_) parts_.guard.send(published_ = brakes);

  std::vector<BrakeState> states;
  for (const auto& [entry, slot, wanted] : items) {
    const Brake& brake = wanted.brake;
    const std::string obstacle = enforce(*slot, wanted, now);
    const bool lifted = slot->limit > brake.resting_limit;
    states.push_back({entry->pod.full_name(), brake.container,
                      obstacle.empty() ? "armed"
                      : lifted         ? "lifted"
                                       : "released",
                      slot->limit, obstacle.empty() ? resize::brake_for(brake.limit) : Bytes{}, brake.ceiling,
                      obstacle});
    if (std::exchange(slot->complaint, obstacle) != obstacle && wanted.owner_must_mend &&
        parts_.mode.acting()) {
      parts_.recorder.record(kind::kRescueRefused, &entry->pod, obstacle);
    }
  }
  states_.write([&states](auto& published) { published = std::move(states); });
  return busy ? kCheckEvery : Worker::kUntilPoked;
}

}  // namespace plimsoll::daemon
