#include "agent/daemon/guard/evictor.h"

#include <algorithm>
#include <csignal>

namespace plimsoll::daemon {
namespace {

// A process can be moved into a cgroup while the last of its old ones are still dying, and that raises no
// event.
constexpr Duration kKillAgain = 100ms;

bool has_stopped(const PodEntry& entry) {
  return std::ranges::all_of(entry.containers,
                             [](const RunningContainer& c) { return c.first_process->has_exited(); });
}

}  // namespace

Evictor::Victim& Evictor::add(const EntryPointer& entry, Stage stage, Time now, Duration lasts) {
  entry->handle->eviction_time = now;
  return victims_.emplace_back(Victim{entry, stage, now + lasts});
}

template <class Predicate>
void Evictor::forget_if(Predicate predicate) {
  std::erase_if(victims_, [&predicate](const Victim& victim) {
    const bool done = predicate(victim);
    if (done) victim.entry->handle->eviction_time = Time{};
    return done;
  });
}

void Evictor::evict(const EntryPointer& victim, bool margin_lasts, Time now) {
  // A pod that does not always restart would count a clean exit as success.
  if (margin_lasts && victim->pod.restarts_always && victim->can_stop_gracefully) {
    if (probes_ != nullptr && victim->pod.owner == Owner::kKubelet)
      probes_->set_stopping(victim->cgroup_id, true);
    for (const RunningContainer& container : victim->containers)
      container.first_process->signal(container.stop_signal);
    for (const RunningContainer& container : victim->containers) {
      poller_.watch(container.first_process->descriptor(), EPOLLIN | EPOLLONESHOT, kByVictim);
    }
    add(victim, Stage::kStopping, now, eviction::kGrace);
  } else {
    kill(add(victim, Stage::kKilled, now, {}), now);
  }
  hold(victim->pod.uid);
}

void Evictor::pretend(const EntryPointer& victim, Time now) {
  add(victim, Stage::kPretended, now, eviction::kReliefDeadline);
}

void Evictor::stop_pretending() {
  forget_if([](const Victim& victim) { return victim.stage == Stage::kPretended; });
}

void Evictor::release(const std::string& uid) {
  std::erase(held_, uid);
  forget_if([&uid](const Victim& victim) { return victim.entry->pod.uid == uid; });
}

void Evictor::adopt_held(const TablePointer& table, Time now) {
  for (const std::string& uid : held_) {
    const PodEntry* entry = table->find(uid);
    if (entry != nullptr && !entry->handle->evicted_at())
      kill(add(share_entry(table, entry), Stage::kKilled, now, {}), now);
  }
}

void Evictor::kill(Victim& victim, Time now) {
  // cgroup.kill waits for a lock that every cgroup change takes. A pidfd does not, and a container's
  // processes die with its first one.
  for (const RunningContainer& container : victim.entry->containers) {
    if (container.first_process) container.first_process->signal(SIGKILL);
  }
  const PodHandle& handle = *victim.entry->handle;
  handle.kill.write("1");
  if (probes_ != nullptr && victim.stage == Stage::kStopping)
    probes_->set_stopping(victim.entry->cgroup_id, false);
  poller_.watch(handle.events.descriptor(), EPOLLPRI | EPOLLET, kByVictim);
  victim.stage = Stage::kKilled;
  victim.due = now + kKillAgain;
  report_(report::Killed{victim.entry});
}

Time Evictor::tend(bool margin_lasts, Time now) {
  forget_if([now](const Victim& victim) { return victim.stage == Stage::kPretended && now >= victim.due; });
  Time next = Time::max();
  for (Victim& victim : victims_) {
    if (victim.stage == Stage::kStopping) {
      if (now >= victim.due || !margin_lasts || has_stopped(*victim.entry)) kill(victim, now);
    } else if (victim.stage != Stage::kPretended) {
      if (!cgroups::is_populated(victim.entry->handle->events).value_or(false)) {
        if (std::exchange(victim.stage, Stage::kEmpty) != Stage::kEmpty) report_(report::Emptied{});
      } else if (victim.stage == Stage::kEmpty || now >= victim.due) {
        kill(victim, now);
      }
    }
    if (victim.stage != Stage::kEmpty) next = std::min(next, victim.due);
  }
  return next;
}

bool Evictor::any_stopping() const {
  return std::ranges::contains(victims_, Stage::kStopping, &Victim::stage);
}

}  // namespace plimsoll::daemon
