#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

struct plimsoll_bpf;
struct ring_buffer;

namespace plimsoll::ebpf {

struct CgroupCounts {
  // Passes of reclaim at a cgroup limit that the cgroup's tasks ran.
  std::optional<std::uint64_t> reclaims;
  std::optional<std::uint64_t> oom_kills;
  std::optional<std::int64_t> forks;
};

// Running totals of what one pod has done to one filesystem.
struct DiskActivity {
  std::uint64_t cgroup_id = 0;
  // As in st_dev.
  std::uint64_t device = 0;
  // Overwrites too.
  std::int64_t written = 0;
  // Added, less freed.
  std::int64_t bytes = 0;
  std::int64_t inodes = 0;
};

// The loaded probes. Nothing is pinned, so they go when the process does.
class Probes {
 public:
  // Fails only if the watermark probe cannot run. The others are optional.
  static absl::StatusOr<std::unique_ptr<Probes>> load(bool with_disks);
  ~Probes();
  Probes(const Probes&) = delete;
  Probes& operator=(const Probes&) = delete;

  bool watches_reclaim() const;
  bool watches_oom_kills() const;
  bool watches_exits() const;
  bool watches_forks() const;
  bool watches_disks() const;
  // False if the kernel refused some that were wanted.
  bool complete() const { return complete_; }

  // For the one thread that waits. None of these makes a system call.
  int wakeup_descriptor() const;
  void consume_wakeups();
  // One wake-up, once cgroups have been charged `bytes` more. Frees are not subtracted, so it comes early
  // rather than late.
  void wake_after_charges(std::int64_t bytes);
  void wake_after_forks(std::int64_t forks);
  bool forks_have_fired() const;
  // One wake-up, when reclaim in a braked cgroup finds nothing to take.
  void wake_on_brake();
  void ignore_brakes();
  // True from that wake-up until it is asked for again.
  bool brake_has_fired() const;

  // The same for the thread that waits on disks. Up to three devices are watched.
  int disk_wakeup_descriptor() const;
  void consume_disk_wakeups();
  void watch_devices(std::span<const std::uint64_t> devices);
  void wake_after_writes(std::int64_t bytes, std::int64_t inodes);

  // For any thread.
  void track(std::uint64_t cgroup_id, bool braked);
  void untrack(std::uint64_t cgroup_id);
  // While this is set for a tracked cgroup, a container in it that exits 0 is reported as killed.
  void set_stopping(std::uint64_t cgroup_id, bool stopping);
  CgroupCounts counts(std::uint64_t cgroup_id) const;
  std::vector<DiskActivity> disk_activity() const;
  // The command outside the pods that has added most in the last seconds: to a device, or with none, tasks.
  std::string busiest_outsider(std::uint64_t device, bool by_bytes) const;

 private:
  Probes() = default;

  bool complete_ = false;
  plimsoll_bpf* skeleton_ = nullptr;
  ring_buffer* wakeups_ = nullptr;
  ring_buffer* disk_wakeups_ = nullptr;
};

}  // namespace plimsoll::ebpf
