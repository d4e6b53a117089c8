#pragma once

#include <mutex>

#include "agent/daemon/disk/disk_sensor.h"
#include "agent/daemon/disk/sweeper.h"
#include "agent/daemon/guard/guard_thread.h"
#include "agent/eviction/episodes.h"

namespace plimsoll::daemon {

// Watches the filesystems, and hands its decisions to the guard. It has a thread of its own, because even
// asking a filesystem for its free space can wait on the disk.
class DiskGuard {
 public:
  struct Parts {
    const Settings& settings;
    const Mode& mode;
    const Directory& directory;
    const ClusterView& view;
    const cri::Client& runtime;
    // Null unless the disk probes are loaded.
    ebpf::Probes* probes;
    GuardThread& guard;
    Recorder& recorder;
    std::function<void()> on_shortage;
  };

  explicit DiskGuard(Parts parts);

  void start();
  void stop();
  // The pod table has changed.
  void poke() const;
  // Sees that the victims of a disk's shortage give their space back.
  void note(const report::Decided& decided);

  // Every signal that can be read, now.
  std::vector<Reading> readings();
  Result<Observation> observe(Signal signal, bool with_pods);
  // Measures every pod, and waits for that, but not for long.
  void measure_pods();
  Time last_shortage() const { return last_shortage_; }

 private:
  using Gauge = DiskSensor::Gauge;

  struct LineStates {
    eviction::LineState hard;
    eviction::LineState soft;
    Time decided_at;
  };

  Duration pass(Time now);
  // Gives the shortage at the hard line, if there is one.
  std::optional<eviction::Shortage> watch(const PodTable& table, const Gauge& gauge, Time now);
  void prepare(const Gauge& gauge, Time now);
  void work_on(const PodTable& table, const Gauge& gauge, Quantity goal, Time now);
  bool holds_images(const Gauge& gauge) const;
  bool has_leftovers(const Sweeper::Stock& stock, const Gauge& gauge) const;
  Observation observation_of(const TablePointer& table, const Gauge& gauge, bool with_pods) const;
  void relieve(const TablePointer& table, const Gauge& gauge, const eviction::Shortage& shortage);

  const Parts parts_;
  Surveyor surveyor_;
  Sweeper sweeper_;
  std::atomic<Time> last_shortage_;

  std::mutex mutex_;
  DiskSensor sensor_;
  PerSignal<LineStates> states_;
  eviction::Episodes episodes_;
  // For a shortage on each filesystem, the pods were last asked to be measured then.
  std::map<cgroups::Device, Time> measured_at_;
  Time walks_asked_at_;

  DutyCycle duty_;
  Worker worker_;
};

}  // namespace plimsoll::daemon
