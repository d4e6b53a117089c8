#include "cgroups/counters.h"
#include "cgroups/filesystem.h"
#include "tests/fuzz/fuzzer.h"

namespace plimsoll {

void check(std::string_view input) {
  using namespace cgroups;
  if (const auto number = parse_number(input)) require(parse_number(std::to_string(*number)) == number);
  if (const auto info = parse_meminfo(input)) {
    require(std::min({info->total, info->available, info->anonymous, info->shared, info->kernel}) >= 0);
    // The sensor adds these up.
    require(info->anonymous + info->shared + info->active_file + info->kernel >= 0);
  }
  if (const auto reclaim = parse_vmstat(input))
    require(reclaim->reclaimed_for_node >= 0 &&
            reclaim->refaulted - reclaim->reclaimed_for_cgroups < kUnlimited);
  if (const auto lists = parse_zoneinfo(input)) require(lists->held >= 0 && lists->resting_size >= 0);
  if (const auto usage = parse_memory_stat(input, 1 << 30)) {
    require(usage->unreclaimable() >= 0 && usage->unreclaimable() <= usage->working_set());
    require(usage->working_set() <= usage->current && usage->refaulted >= 0);
  }
  if (const auto cpu = parse_cpu_stat(input)) {
    require(cpu->used_microseconds >= 0 && cpu->periods >= 0 && cpu->throttled_periods >= 0);
    // Keys that a later kernel adds change nothing.
    const auto again = parse_cpu_stat(fmt::format("usage_usec_new 1\nnr_period 2\n{}", input));
    require(again && again->used_microseconds == cpu->used_microseconds && again->periods == cpu->periods);
  }
  require(parse_idle_microseconds(input).value_or(0) >= 0);
  require(parse_task_count(input).value_or(0) >= 0);
  require(find_counter(input, "oom_kill").value_or(0) >= 0);
  if (const auto percent = parse_stall_percent(input)) require(*percent >= 0 && *percent <= 100);
  // Somebody will walk it, so it must not be relative to wherever the daemon runs.
  if (const auto directory = parse_upper_directory(input)) require(directory->is_absolute());
}

}  // namespace plimsoll
