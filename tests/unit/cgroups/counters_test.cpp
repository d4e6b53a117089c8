#include "cgroups/counters.h"

#include <unistd.h>

#include "tests/unit/support/matchers.h"
#include "tests/unit/support/scratch.h"

namespace plimsoll::cgroups {
namespace {

const std::int64_t kPage = ::sysconf(_SC_PAGESIZE);
constexpr const char* kStat =
    "anon 1\nshmem 300\nshmem_thp 9\ninactive_file 200\nactive_file 100\nslab_reclaimable "
    "50\nworkingset_refault_file 2\n";

TEST(Counters, TmpfsIsNotCacheAndKubeletCountsActiveCache) {
  const auto usage = parse_memory_stat(kStat, 1000);
  ASSERT_TRUE(usage);
  EXPECT_EQ(usage->shared, 300);
  EXPECT_EQ(usage->unreclaimable(), 650);
  EXPECT_EQ(usage->working_set(), 800);
  EXPECT_EQ(usage->refaulted, 2 * kPage);
}

TEST(Counters, AMissingCounterIsNoReading) {
  EXPECT_FALSE(parse_memory_stat("shmem 1\ninactive_file 2\n", 10));
  EXPECT_FALSE(parse_meminfo("MemTotal: 1 kB\nMemFree: 1 kB\n"));
  EXPECT_FALSE(parse_zoneinfo(""));
  EXPECT_FALSE(MemoryMeter("/nonexistent").usage());
}

TEST(Counters, AKeyMustMatchWhole) {
  EXPECT_EQ(find_counter("oom_kill 3\noom 2\n", "oom"), 2);
  const auto counters = parse_vmstat(
      "workingset_refault_file 5\npgsteal_kswapd 2\npgsteal_direct_throttle 9\npgsteal_direct 1\n"
      "pgsteal_anon 0\npgsteal_file 10\n");
  EXPECT_EQ(counters->reclaimed_for_node, 3 * kPage);
  EXPECT_EQ(counters->reclaimed_for_cgroups, 7 * kPage);
}

TEST(Counters, SumsTheCpuFreeListsOfEveryZone) {
  const auto lists = parse_zoneinfo(
      "Node 0, zone DMA\n  pages free 9\n        low      10\n  pagesets\n    cpu: 0\n      count: 1\n      "
      "high:  99\n"
      "Node 0, zone Normal\n        low      20\n    cpu: 0\n      count: 2\n    cpu: 1\n      count:    "
      "4\n");
  EXPECT_EQ(lists->held, 7 * kPage);
  EXPECT_EQ(lists->resting_size, 30 * kPage);
}

TEST(Counters, ReadsCpuAndPressure) {
  EXPECT_EQ(parse_cpu_stat("usage_usec 7\nnr_periods 10\nnr_throttled 4\n")->throttled_periods, 4);
  EXPECT_EQ(parse_idle_microseconds("cpu  1 2 3 150 50 6\ncpu0 1"), 2'000'000);
  EXPECT_EQ(parse_stall_percent("some avg10=12.50 avg60=0.00"), 12.5);
}

TEST(Counters, CpuTimeGoesOnCountingAfterAYearOnManyCores) {
  constexpr std::int64_t kUsed = 256LL * 365 * 24 * 3600 * 1'000'000;
  const std::string text = "usage_usec " + std::to_string(kUsed) + "\nnr_periods 1\nnr_throttled 0\n";
  EXPECT_EQ(parse_cpu_stat(text)->used_microseconds, kUsed);
  EXPECT_EQ(find_counter(text, "usage_usec"), kUsed);
}

TEST(Counters, ImpossibleNumbersNeitherOverflowNorPass) {
  EXPECT_GT(parse_idle_microseconds("cpu  0 0 0 max max\n"), 0);
  EXPECT_GT(parse_zoneinfo(" low max\n low max\n count: -1\n")->resting_size, 0);
  EXPECT_EQ(parse_task_count("0.1 0.1 0.1 1/-5 9"), std::nullopt);
  EXPECT_EQ(parse_stall_percent("some avg10=nan"), std::nullopt);
}

TEST(Counters, ThisKernelsFilesParse) {
  EXPECT_GT(parse_meminfo(*read_file("/proc/meminfo"))->available, 0);
  EXPECT_TRUE(parse_vmstat(*read_file("/proc/vmstat")));
}

TEST(File, AnOpenMeterFollowsItsFiles) {
  const Scratch cgroup;
  cgroup.write("memory.stat", kStat);
  cgroup.write("memory.current", "1000\n");
  const MemoryMeter meter(cgroup.root());
  cgroup.write("memory.current", "2000\n");
  EXPECT_EQ(meter.usage()->current, 2000);
  EXPECT_EQ(File::for_reading(cgroup.write("memory.max", "max\n")).read_number(), kUnlimited);
}

TEST(File, AnEndlessFileIsRefused) {
  EXPECT_THAT(error_of(read_file("/dev/zero", 64 << 10)), HasSubstr("larger than the limit of 64 KiB"));
}

}  // namespace
}  // namespace plimsoll::cgroups
