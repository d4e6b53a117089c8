#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <memory>
#include <optional>

struct plimsoll_bpf;
struct ring_buffer;

namespace plimsoll::ebpf {

struct CgroupCounts {
  // Passes of reclaim at a cgroup limit that the cgroup's tasks ran.
  std::optional<std::uint64_t> reclaims;
  std::optional<std::uint64_t> oom_kills;
};

// The loaded probes. Nothing is pinned, so they go when the process does.
class Probes {
 public:
  // Fails only if the watermark probe cannot run. The others are optional.
  static absl::StatusOr<std::unique_ptr<Probes>> load();
  ~Probes();
  Probes(const Probes&) = delete;
  Probes& operator=(const Probes&) = delete;

  bool watches_reclaim() const;
  bool watches_oom_kills() const;
  bool watches_exits() const;

  // For the one thread that waits. None of these makes a system call.
  int wakeup_descriptor() const;
  void consume_wakeups();
  // One wake-up, once cgroups have been charged `bytes` more. Frees are not subtracted, so it comes early
  // rather than late.
  void wake_after_charges(std::int64_t bytes);
  // One wake-up, when reclaim in a braked cgroup finds nothing to take.
  void wake_on_brake();
  void ignore_brakes();
  // True from that wake-up until it is asked for again.
  bool brake_has_fired() const;

  // For any thread.
  void track(std::uint64_t cgroup_id, bool braked);
  void untrack(std::uint64_t cgroup_id);
  // While this is set for a tracked cgroup, a container in it that exits 0 is reported as killed.
  void set_stopping(std::uint64_t cgroup_id, bool stopping);
  CgroupCounts counts(std::uint64_t cgroup_id) const;

 private:
  Probes() = default;

  plimsoll_bpf* skeleton_ = nullptr;
  ring_buffer* wakeups_ = nullptr;
};

}  // namespace plimsoll::ebpf
