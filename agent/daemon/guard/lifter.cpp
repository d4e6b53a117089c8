#include "agent/daemon/guard/lifter.h"

#include <algorithm>

#include "agent/resize/rescue.h"

namespace plimsoll::daemon {
namespace {

using LiftResult = report::Braked::Result;

// A brake holds real demand for at most this long, so that it never becomes a stall.
constexpr Duration kLongestHold = 1500ms;
constexpr Duration kWhileHolding = 5ms;

// Cache keeps a container at its brake for ever. Looking again before it could fill the rest with anything
// else would only burn CPU.
Duration time_to_fill(Bytes room) {
  constexpr Bytes kFastestPerSecond = 4_GiB;
  return std::clamp<Duration>(std::chrono::duration_cast<Duration>(1s * (room / kFastestPerSecond)), 2ms,
                              25ms);
}

}  // namespace

void Lifter::replace(const BrakesPointer& brakes) {
  brakes_ = brakes;
  for (const Brake& brake : *brakes_) {
    if (!std::exchange(brake.handle->watched, true))
      events_.watch(brake.handle->events.descriptor(), EPOLLPRI | EPOLLET, kByBrake);
  }
}

Time Lifter::tend(std::uint32_t causes, Time now) {
  if ((causes & kByBrake) != 0) listening_ = false;
  if (brakes_->empty()) return Time::max();
  const bool by_probe = probes_ != nullptr && probes_->brake_has_fired() && now >= probe_muted_until_;
  const bool by_event = !listening_ && now >= events_muted_until_;
  // Listening comes before looking, so that nothing falls in between.
  if (by_probe) probes_->wake_on_brake();
  if (by_event) events_.wait({});
  if (by_probe || by_event || any_holding_) {
    any_holding_ = false;
    std::optional<Bytes> nearest;
    for (const Brake& brake : *brakes_) {
      const std::optional<Bytes> distance = inspect(brake, now);
      if (distance && (!nearest || distance < nearest)) nearest = distance;
      any_holding_ = any_holding_ || brake.handle->holding_since;
    }
    if (nearest) {
      // The probe fires when the cache has run out, which makes the events a mere safety net.
      const bool probe_covers = probes_ != nullptr && probes_->watches_reclaim();
      events_muted_until_ = now + (probe_covers ? 250ms : time_to_fill(*nearest));
      if (by_probe) {
        probes_->ignore_brakes();
        probe_muted_until_ = now + time_to_fill(*nearest);
      }
    }
  }
  if (!listening_ && now >= events_muted_until_) {
    poller_.watch(events_.descriptor(), EPOLLIN | EPOLLONESHOT, kByBrake);
    listening_ = true;
  }
  Time next = any_holding_ ? now + kWhileHolding : Time::max();
  if (!listening_) next = std::min(next, events_muted_until_);
  if (now < probe_muted_until_) next = std::min(next, probe_muted_until_);
  return next;
}

std::optional<Bytes> Lifter::inspect(const Brake& brake, Time now) {
  BrakeHandle& handle = *brake.handle;
  std::array<char, 256> buffer;
  const auto times = cgroups::find_counter(handle.events.read(buffer).value_or(""), "high");
  const bool bit = times && std::exchange(handle.times_braked, *times) != *times;
  const auto usage = handle.armed && (bit || handle.holding_since) ? handle.meter.usage() : std::nullopt;
  const Bytes demand{usage ? usage->unreclaimable() : 0};
  if (usage && !resize::is_kernel_rounding_of({handle.limit.read_number().value_or(0)}, brake.limit)) {
    finish(brake, LiftResult::kLimitChanged, demand);
  } else if (usage && (demand >= resize::demand_level(brake.limit) || handle.asked_limit.count > 0)) {
    answer_demand(brake, demand, now);
  } else {
    handle.holding_since.reset();
    handle.asked_limit = {};
    if (usage) return resize::demand_level(brake.limit) - demand;
  }
  return std::nullopt;
}

Lifter::Room Lifter::less_promises(Room room) const {
  for (const Brake& other : *brakes_) {
    const auto in_kernel = other.handle->limit.read_number();
    if (!in_kernel || *in_kernel == cgroups::kUnlimited) continue;
    const Bytes limit = std::max(Bytes{*in_kernel}, other.handle->asked_limit);
    // Once a Guaranteed pod's lift is recorded it is a request, and the room already allows for those.
    const Bytes unlifted = other.request_follows ? other.limit : other.resting_limit;
    if (limit <= unlifted) continue;
    const auto usage = other.handle->meter.usage();
    room.margin -= resize::still_promised(limit, unlifted, Bytes{usage ? usage->unreclaimable() : 0});
    if (other.request_follows && room.unrequested) *room.unrequested -= (limit - other.limit).at_least_zero();
  }
  return room;
}

void Lifter::answer_demand(const Brake& brake, Bytes demand, Time now) {
  BrakeHandle& handle = *brake.handle;
  if (!handle.holding_since) handle.holding_since = now;
  if (now - *handle.holding_since >= kLongestHold) return finish(brake, LiftResult::kWaitedTooLong, demand);
  if (handle.asked_limit.count > 0) return;

  const Room left = less_promises(measure_room_());
  const bool room_binds = brake.request_follows && left.unrequested && *left.unrequested < left.margin;
  const auto lifted =
      resize::lifted_limit(brake.limit, brake.ceiling, room_binds ? *left.unrequested : left.margin);
  if (!lifted) return finish(brake, room_binds ? LiftResult::kNoRoom : LiftResult::kNoMargin, demand);

  brake.pod_handle->rescue_waiting = true;
  if (brake.record_first) {
    handle.asked_limit = *lifted;
    return report_(report::Braked{brakes_, &brake, LiftResult::kAskedForLift, demand, *lifted});
  }
  const std::unique_lock no_update_in_flight(brake.pod_handle->updating, std::try_to_lock);
  if (!no_update_in_flight) return;
  // Raising a limit never reclaims, so none of these writes waits.
  const std::int64_t pod_limit = handle.pod_limit.read_number().value_or(cgroups::kUnlimited);
  if (pod_limit != cgroups::kUnlimited)
    handle.pod_limit.write_number(pod_limit + (*lifted - brake.limit).count);
  cgroups::raise_inner_memory_limit(handle.inner_limit, handle.limit.read_number().value_or(0),
                                    lifted->count);
  const bool written = handle.limit.write_number(lifted->count);
  finish(brake, written ? LiftResult::kLifted : LiftResult::kLimitChanged, demand, *lifted);
}

void Lifter::finish(const Brake& brake, LiftResult result, Bytes demand, Bytes new_limit) {
  BrakeHandle& handle = *brake.handle;
  handle.armed = false;
  // Unless somebody else has set a memory.high of their own since.
  if (handle.high.read_number() == resize::brake_for(brake.limit).count)
    handle.high.write_number(cgroups::kUnlimited);
  handle.holding_since.reset();
  handle.asked_limit = {};
  report_(report::Braked{brakes_, &brake, result, demand, new_limit});
}

}  // namespace plimsoll::daemon
