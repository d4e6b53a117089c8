#pragma once

#include <deque>
#include <span>
#include <stop_token>

#include "agent/daemon/base/mode.h"
#include "agent/daemon/guard/evictor.h"
#include "agent/daemon/guard/lifter.h"
#include "agent/daemon/guard/mailbox.h"
#include "agent/daemon/guard/memory_sensor.h"
#include "agent/daemon/guard/pace.h"
#include "agent/daemon/guard/pid_sensor.h"
#include "agent/daemon/guard/warden.h"
#include "agent/settings/settings.h"
#include "agent/threads/worker.h"

namespace plimsoll::daemon {

// The guard's ties to the other threads. The guard's side takes no lock.
struct GuardLink {
  Mailbox<Command, 64> commands;
  Bell command_bell;
  Mailbox<Report, 64> reports;
  Bell report_bell;

  std::atomic<bool> capped = false;
  PerPressure<std::atomic<Time>> last_shortage;
  std::atomic<std::uint64_t> timer_wakeups = 0;
  std::atomic<std::uint64_t> probe_wakeups = 0;
  std::atomic<std::uint64_t> event_wakeups = 0;
  // To read every pod and decide, the last time.
  std::atomic<Duration> decision_time{};
};

// The one thread that owns emergencies. It waits on nothing but the kernel's wake-ups and its own timer: no
// network, runtime, disk, log or lock.
class Guard {
 public:
  // Construct it on its own thread, so that its memory is that thread's. `probes` may be null.
  Guard(const Settings& settings, const Mode& mode, const Warden& warden, ebpf::Probes* probes,
        GuardLink& link);

  void run(const std::stop_token& stop);

 private:
  // What the guard remembers about memory, and about PIDs.
  struct Watch {
    Snapshot snapshot;
    eviction::Minute minute;
    // The last shortage that was decided on, and when, while it lasts.
    std::optional<eviction::Shortage> decided;
    Time decided_at;
  };
  struct Assessment {
    std::optional<eviction::Shortage> worst;
    bool margin_lasts = true;
  };

  // Returns when the next pass is due.
  Time pass(std::uint32_t causes, Time now);
  void obey(const Command& command, Time now);
  void observe(const command::Observe& request, Time now);
  Assessment assess(const Snapshot& snapshot);
  // Whether the shortage is one to decide on now.
  bool is_due(Watch& watch, const std::optional<eviction::Shortage>& shortage);
  Assessment watch_memory(Time now);
  void watch_pids(Time now);
  void relieve(const Watch& watch, const Assessment& assessment);
  // Both are true if there is something to report.
  bool carry_out(const TablePointer& table, const eviction::Decision& decision, bool margin_lasts,
                 bool acting);
  bool evict(std::span<const EntryPointer> victims, Pressure pressure, bool margin_lasts, bool acting);
  void carry_out(const command::CarryOut& order);
  void enforce(const command::EnforceLimit& order);
  Pace pace_of(const Watch& watch, bool has_probe, bool victim_stopping) const;
  void ask_for_cache(Time now);
  Lifter::Room room_for_lifts();
  void report(Report message);

  const eviction::Ranking ranking_;
  const Mode& mode_;
  const Warden& warden_;
  ebpf::Probes* const probes_;
  GuardLink& link_;

  const Poller poller_;
  const Reporter reporter_ = [this](Report message) { report(std::move(message)); };
  MemorySensor sensor_{"/proc"};
  PidSensor pid_sensor_{"/proc"};
  Evictor evictor_{poller_, reporter_, probes_};
  Lifter lifter_{poller_, reporter_, probes_, [this] { return room_for_lifts(); }};
  eviction::EvictionCap cap_;
  // Apart, so that a disk whose cure is too large does not leave memory unguarded.
  PerPressure<Time> capped_until_;

  TablePointer table_ = std::make_shared<PodTable>();
  Watch memory_;
  Watch pids_;
  Time pids_due_;
  PerSignal<eviction::LineState> line_states_;
  PerPressure<std::optional<Time>> no_cure_reported_at_;
  Time reclaim_asked_at_;
  std::vector<command::Observe> observers_;
  // Reports that found the mailbox full.
  std::deque<Report> backlog_;
};

}  // namespace plimsoll::daemon
