#pragma once

#include <deque>
#include <functional>

#include "agent/api/fleet.pb.h"
#include "agent/daemon/discovery/pod_table.h"

namespace plimsoll::daemon {

// What the node and its containers use now, by kubelet's measures.
class LiveMeter {
 public:
  explicit LiveMeter(Duration window, const cgroups::Path& root = cgroups::kMountPoint,
                     std::function<Time()> clock = Clock::now);

  Time due() const { return due_; }
  // A rate needs two readings, so the first call gives nothing, and a pod's first leaves it out.
  std::optional<v1::LiveUsage> read(const PodTable& table);

 private:
  // A cgroup's recent readings of cpu.stat.
  class CpuGauge {
   public:
    struct Change {
      cgroups::CpuUsage usage;
      Duration time{};

      std::int64_t nanocores() const;
    };

    explicit CpuGauge(const cgroups::Path& cgroup) : stat_(cgroups::File::for_reading(cgroup / "cpu.stat")) {}

    // False unless there is a change to tell.
    bool read(Time now, Duration keep);
    // Since the earlier reading whose age is nearest to `span`.
    Change over(Duration span) const;

   private:
    struct Reading {
      Time at;
      cgroups::CpuUsage usage;
    };
    cgroups::File stat_;
    std::deque<Reading> readings_;
  };

  struct ContainerGauges {
    explicit ContainerGauges(const cgroups::Path& cgroup);

    CpuGauge cpu;
    cgroups::MemoryMeter memory;
    cgroups::File cpu_pressure;
    cgroups::File memory_pressure;
  };

  void read_node(v1::LiveUsage& usage);
  bool read_container(ContainerGauges& gauges, v1::LiveCgroup& usage) const;

  const Duration window_;
  const std::function<Time()> clock_;
  CpuGauge node_cpu_;
  cgroups::File node_memory_;
  // By ID.
  std::map<std::string, ContainerGauges> containers_;
  Time due_;
};

}  // namespace plimsoll::daemon
