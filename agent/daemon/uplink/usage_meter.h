#pragma once

#include <map>
#include <mutex>

#include "agent/daemon/discovery/pod_table.h"
#include "agent/daemon/resize/peak_tracker.h"

namespace plimsoll::v1 {
class ContainerUsage;
class Summary;
}  // namespace plimsoll::v1

namespace plimsoll::daemon {

// What each container has used since the last summary, whether or not it still runs. Safe to share between
// threads.
class UsageMeter {
 public:
  // Follows the table, and reads the containers that are due. Gives the wait until the next is.
  Duration look(const PodTable& table, Time now, bool at_all = false);

  // Both are false if no container could be named.
  bool note_kills(const PodEntry& entry, std::int64_t kills, bool at_limit, Time now);
  bool note_rescue(const std::string& pod_uid, const std::string& container, Bytes limit);

  // Adds every container, and the node's totals, and begins a new period.
  void take_usage(const PodTable& table, v1::Summary& summary);
  // Adds only the kills and rescues.
  void take_shortages(v1::Summary& summary);

 private:
  // One run of a container.
  struct Run {
    Run(const RunningContainer& container, Time now, bool is_fresh);

    PeakGauge memory;
    cgroups::File cpu;
    cgroups::File events;
    // Unset if it began before the daemon did.
    std::optional<Time> began;
    Time read_at;
    std::optional<cgroups::CpuUsage> cpu_before;
    std::int64_t kills_before = 0;
  };

  struct Period {
    cgroups::CpuUsage cpu;
    Duration cpu_time{};
    std::optional<Bytes> peak;
    bool starting = false;
  };

  struct Shortage {
    std::uint32_t kills = 0;
    std::uint32_t rescues = 0;
    Bytes at;
  };

  struct Account {
    Resources resources;
    std::string last_id;
    std::optional<Run> run;
    std::optional<Time> ended;
    Bytes highest;
    Period period;
    Shortage shortage;
  };

  struct PodAccount {
    std::string namespace_name;
    std::string name;
    std::string workload;
    std::map<std::string, Account> containers;
  };

  PodAccount& follow(const PodEntry& entry, Time now);
  static bool read(Account& account, Time now);
  static void end_run(Account& account, const PodEntry* entry, Time now);
  static Account* likely_victim(PodAccount& pod, const PodEntry& entry, Time now);
  template <class Filler>
  void take(v1::Summary& summary, Filler fill);

  std::mutex mutex_;
  // By UID.
  std::map<std::string, PodAccount> pods_;
  bool seen_all_ = false;
};

}  // namespace plimsoll::daemon
