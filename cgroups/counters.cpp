#include "cgroups/counters.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>

namespace plimsoll::cgroups {
namespace {

const std::int64_t kPageSize = ::sysconf(_SC_PAGESIZE);

// No real amount of bytes or microseconds comes near this, and sums of a few that stay under it cannot
// overflow.
constexpr std::int64_t kLargest = kUnlimited >> 4;

std::int64_t scaled(std::int64_t count, std::int64_t unit) {
  return std::clamp<std::int64_t>(count, 0, kLargest / unit) * unit;
}

std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view piece = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(piece.size() + 1, text.size()));
  return piece;
}

std::optional<std::int64_t> value_after(std::string_view line, std::string_view key) {
  if (line.size() <= key.size() || line[key.size()] != ' ' || !line.starts_with(key)) return std::nullopt;
  return parse_number(line.substr(key.size()));
}

// Finds every key in one pass, and stops at the last.
template <std::size_t N>
std::optional<std::array<std::int64_t, N>> find_counters(std::string_view text,
                                                         const std::string_view (&keys)[N]) {
  std::array<std::int64_t, N> values;
  values.fill(-1);
  std::size_t missing = N;
  while (missing > 0 && !text.empty()) {
    const std::string_view line = take_until(text, '\n');
    for (std::size_t i = 0; i < N; ++i) {
      if (values[i] >= 0) continue;
      if (const auto value = value_after(line, keys[i]); value && *value >= 0) {
        values[i] = std::min(*value, kLargest);
        --missing;
        break;
      }
    }
  }
  return missing == 0 ? std::optional(values) : std::nullopt;
}

}  // namespace

std::optional<MemInfo> parse_meminfo(std::string_view text) {
  const auto kib = find_counters(text, {"MemTotal:", "MemAvailable:", "AnonPages:", "Shmem:", "Active(file):",
                                        "SUnreclaim:", "KernelStack:", "PageTables:"});
  if (!kib) return std::nullopt;
  const auto [total, available, anonymous, shared, active_file, slab, stacks, page_tables] = *kib;
  return MemInfo{.total = scaled(total, 1024),
                 .available = scaled(available, 1024),
                 .anonymous = scaled(anonymous, 1024),
                 .shared = scaled(shared, 1024),
                 .active_file = scaled(active_file, 1024),
                 .kernel = scaled(slab + stacks + page_tables, 1024)};
}

std::optional<ReclaimCounters> parse_vmstat(std::string_view text) {
  const auto pages = find_counters(
      text, {"workingset_refault_file", "pgsteal_kswapd", "pgsteal_direct", "pgsteal_anon", "pgsteal_file"});
  if (!pages) return std::nullopt;
  const auto [refaulted, background, direct, all_anonymous, all_file] = *pages;
  return ReclaimCounters{
      .reclaimed_for_node = scaled(background + direct, kPageSize),
      .reclaimed_for_cgroups = scaled(all_anonymous + all_file - background - direct, kPageSize),
      .refaulted = scaled(refaulted, kPageSize)};
}

std::optional<CpuFreeLists> parse_zoneinfo(std::string_view text) {
  std::optional<CpuFreeLists> lists;
  while (!text.empty()) {
    std::string_view line = take_until(text, '\n');
    line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
    if (const auto low = value_after(line, "low")) {
      if (!lists) lists.emplace();
      lists->resting_size = std::min(lists->resting_size + scaled(*low, kPageSize), kLargest);
    } else if (const auto count = value_after(line, "count:"); count && lists) {
      lists->held = std::min(lists->held + scaled(*count, kPageSize), kLargest);
    }
  }
  return lists;
}

std::optional<MemoryUsage> parse_memory_stat(std::string_view text, std::int64_t current) {
  const auto values = find_counters(
      text, {"shmem", "inactive_file", "active_file", "slab_reclaimable", "workingset_refault_file"});
  if (!values) return std::nullopt;
  const auto [shared, inactive_file, active_file, slab, refaulted_pages] = *values;
  return MemoryUsage{.current = current,
                     .shared = shared,
                     .active_file = active_file,
                     .inactive_file = inactive_file,
                     .reclaimable_slab = slab,
                     .refaulted = scaled(refaulted_pages, kPageSize)};
}

MemoryMeter::MemoryMeter(const Path& cgroup)
    : current_(File::for_reading(cgroup / "memory.current")),
      stat_(File::for_reading(cgroup / "memory.stat")) {}

std::optional<MemoryUsage> MemoryMeter::usage() const {
  std::array<char, 4096> buffer;
  const auto charged = current();
  const auto text = stat_.read(buffer);
  return charged && text ? parse_memory_stat(*text, *charged) : std::nullopt;
}

std::optional<CpuUsage> parse_cpu_stat(std::string_view text) {
  const auto values = find_counters(text, {"usage_usec", "nr_periods", "nr_throttled"});
  if (!values) return std::nullopt;
  const auto [used, periods, throttled] = *values;
  return CpuUsage{.used_microseconds = used, .periods = periods, .throttled_periods = throttled};
}

std::optional<std::int64_t> parse_idle_microseconds(std::string_view text) {
  constexpr std::string_view kPrefix = "cpu  ";
  if (!text.starts_with(kPrefix)) return std::nullopt;
  text.remove_prefix(kPrefix.size());
  // The columns are user, nice, system, idle and iowait.
  for (int busy_column = 0; busy_column < 3; ++busy_column) take_until(text, ' ');
  const auto idle = parse_number(take_until(text, ' '));
  const auto waiting = parse_number(take_until(text, ' '));
  if (!idle || !waiting) return std::nullopt;
  const std::int64_t tick = 1'000'000 / ::sysconf(_SC_CLK_TCK);
  return scaled(*idle, tick) + scaled(*waiting, tick);
}

std::optional<std::int64_t> parse_task_count(std::string_view text) {
  const std::size_t slash = text.find('/');
  const auto tasks = slash == std::string_view::npos ? std::nullopt : parse_number(text.substr(slash + 1));
  return tasks >= 0 && tasks <= kLargest ? tasks : std::nullopt;
}

std::optional<double> parse_stall_percent(std::string_view text) {
  constexpr std::string_view kPrefix = "some avg10=";
  if (!text.starts_with(kPrefix)) return std::nullopt;
  double percent = 0;
  const auto parsed = std::from_chars(text.data() + kPrefix.size(), text.data() + text.size(), percent);
  return parsed.ec == std::errc{} && percent >= 0 && percent <= 100 ? std::optional(percent) : std::nullopt;
}

std::optional<std::int64_t> find_counter(std::string_view text, std::string_view key) {
  const auto values = find_counters(text, {key});
  return values ? std::optional(values->front()) : std::nullopt;
}

}  // namespace plimsoll::cgroups
