#pragma once

// Parsers and readers for the kernel's counter files. None allocates. A file that lacks a counter gives no
// reading at all.

#include <cstdint>
#include <optional>
#include <string_view>

#include "cgroups/file.h"

namespace plimsoll::cgroups {

// /proc/meminfo, in bytes.
struct MemInfo {
  std::int64_t total = 0;
  std::int64_t available = 0;
  std::int64_t anonymous = 0;
  std::int64_t shared = 0;
  std::int64_t active_file = 0;
  // Unreclaimable slab, page tables and kernel stacks.
  std::int64_t kernel = 0;
};
std::optional<MemInfo> parse_meminfo(std::string_view text);

// /proc/vmstat, in bytes since boot.
struct ReclaimCounters {
  std::int64_t reclaimed_for_node = 0;
  std::int64_t reclaimed_for_cgroups = 0;
  std::int64_t refaulted = 0;
};
std::optional<ReclaimCounters> parse_vmstat(std::string_view text);

// /proc/zoneinfo, in bytes. Pages on the CPUs' own free lists are free, yet MemAvailable leaves them out.
struct CpuFreeLists {
  std::int64_t held = 0;
  // The kernel sizes the lists at rest to the zones' low watermarks.
  std::int64_t resting_size = 0;
};
std::optional<CpuFreeLists> parse_zoneinfo(std::string_view text);

// A cgroup's memory.current and memory.stat, in bytes.
struct MemoryUsage {
  std::int64_t current = 0;
  std::int64_t shared = 0;
  std::int64_t active_file = 0;
  std::int64_t inactive_file = 0;
  std::int64_t reclaimable_slab = 0;
  std::int64_t refaulted = 0;

  // What the kernel can drop without killing. tmpfs is not on the file lists, so it is no part of this.
  std::int64_t cache() const { return active_file + inactive_file + reclaimable_slab; }
  std::int64_t unreclaimable() const { return current > cache() ? current - cache() : 0; }
  // Kubelet's measure of use.
  std::int64_t working_set() const { return current > inactive_file ? current - inactive_file : 0; }
};
std::optional<MemoryUsage> parse_memory_stat(std::string_view text, std::int64_t current);

// Keeps a cgroup's usage files open.
class MemoryMeter {
 public:
  MemoryMeter() = default;
  explicit MemoryMeter(const Path& cgroup);

  std::optional<std::int64_t> current() const { return current_.read_number(); }
  std::optional<MemoryUsage> usage() const;

 private:
  File current_;
  File stat_;
};

// A cgroup's cpu.stat.
struct CpuUsage {
  std::int64_t used_microseconds = 0;
  std::int64_t periods = 0;
  std::int64_t throttled_periods = 0;
};
std::optional<CpuUsage> parse_cpu_stat(std::string_view text);

// The first line of /proc/stat: time that all CPUs together spent idle.
std::optional<std::int64_t> parse_idle_microseconds(std::string_view text);

// /proc/loadavg: every task on the node, threads and zombies too.
std::optional<std::int64_t> parse_task_count(std::string_view text);

// The `some avg10` percentage of a PSI file.
std::optional<double> parse_stall_percent(std::string_view text);

// The number after `key` at the start of a line, as in cgroup.events and memory.events.
std::optional<std::int64_t> find_counter(std::string_view text, std::string_view key);

}  // namespace plimsoll::cgroups
