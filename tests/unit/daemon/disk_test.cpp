#include <unistd.h>

#include "agent/daemon/disk/leftovers.h"
#include "agent/daemon/disk/storage_limits.h"
#include "agent/daemon/guard/pid_sensor.h"
#include "tests/unit/support/matchers.h"
#include "tests/unit/support/scratch.h"

namespace plimsoll::daemon {
namespace {

template <class Item>
std::vector<std::string> ids(const std::vector<Item>& items) {
  std::vector<std::string> all(items.size());
  std::ranges::transform(items, all.begin(), &Item::id);
  return all;
}

TEST(Leftovers, KeepTheLastDeadContainerOfAPodThatMayRunAgain) {
  const std::vector<cri::Sandbox> sandboxes{{.id = "old", .pod_uid = "web"},
                                            {.id = "new", .pod_uid = "web", .ready = true},
                                            {.id = "done", .pod_uid = "job"}};
  const std::vector<cri::Container> containers{
      {"first", "old", "app", "", false, true, 1},   {"second", "new", "app", "", false, true, 3},
      {"running", "new", "app", "", true, false, 4}, {"init", "new", "init", "", false, true, 2},
      {"job", "done", "app", "", false, true, 5},    {"stray", "unlisted", "app", "", false, true, 6}};
  EXPECT_THAT(
      ids(dead_containers(containers, sandboxes, [](const auto& one) { return one.pod_uid == "job"; })),
      ElementsAre("first", "job"));
}

TEST(Leftovers, KeepImagesThatAreUsedPinnedOrNamed) {
  const std::vector<cri::Image> images{{"small", {}, 1},        {"large", {}, 9},          {"used", {}, 5},
                                       {"pinned", {}, 5, true}, {"by-digest", {"a@1"}, 5}, {"pause", {}, 5}};
  const std::vector<cri::Container> containers{{.image = "used"}, {.image = "a@1"}};
  EXPECT_THAT(ids(unused_images(images, containers, {"pause"})), ElementsAre("large", "small"));
}

TEST(StorageLimits, CountOnlyDisksAndOnlyWithoutAKubelet) {
  Pod pod{.annotations = {{annotation::kStorageLimit, "100Mi"}, {annotation::kVolumeLimits, "/data=1Gi"}}};
  EXPECT_TRUE(storage_limits_of(pod)->empty());
  pod.owner = Owner::kRuntime;
  const StorageLimits limits = storage_limits_of(pod).value();
  PodFindings findings{.held = {{1, {(60_MiB).count}}, {2, {(60_MiB).count}}}};
  EXPECT_EQ(excess_over(limits, findings, {1}), std::nullopt);
  EXPECT_THAT(excess_over(limits, findings, {1, 2}).value(), HasSubstr("exceeds the limit 100Mi"));
  findings.volumes["/data"] = 2_GiB;
  EXPECT_THAT(excess_over(limits, findings, {1}).value(), HasSubstr("/data"));
  pod.annotations[annotation::kStorageLimit] = "100MB";
  EXPECT_THAT(error_of(storage_limits_of(pod)), HasSubstr(annotation::kStorageLimit));
}

TEST(PidSensor, TakesTheLowerOfTheKernelsLimitsAndTheParentsToo) {
  const Scratch files;
  files.write("loadavg", "0.10 0.20 0.30 2/700 4242\n");
  files.write("sys/kernel/pid_max", "4194304\n");
  files.write("sys/kernel/threads-max", "15000\n");
  files.write("pods/pids.max", "1000\n");
  files.write("pods/pids.current", "400\n");
  Snapshot snapshot;
  PidSensor(files.root())
      .read_signals({.parent_handle = std::make_shared<ParentHandle>(files.root() / "pods")}, Time(1h),
                    snapshot);
  ASSERT_EQ(snapshot.signals.size(), 2U);
  EXPECT_EQ(snapshot.signals[0].available.count, 14'300);
  EXPECT_EQ(snapshot.signals[1].available.count, 600);
}

TEST(PodSurvey, AFileThatTwoPodsAreWritingIsChargedToNeither) {
  const Scratch host;
  host.write("pod/cgroup.procs", std::to_string(::getpid()));
  host.write("shared.log", "");
  const cgroups::File log = cgroups::File::for_writing(host.root() / "shared.log");
  const PodTable table{.pods = {{.cgroup = host.root() / "pod", .cgroup_id = 1},
                                {.cgroup = host.root() / "pod", .cgroup_id = 2}}};
  const auto charged_to_the_first = [&](const std::optional<std::set<std::uint64_t>>& suspects) {
    PodSurvey survey;
    Quantity growth;
    for (int sample = 1; sample <= 4; ++sample) {
      EXPECT_TRUE(log.write(std::string(static_cast<std::size_t>(sample) << 20, 'x')));
      survey.sample(table.pods[0], PodSurvey::files_being_written(table, suspects).at(1),
                    Time(1h) + sample * 1s);
    }
    for (const auto& [device, rates] : survey.findings().growth_per_second) growth += rates.open_files;
    std::filesystem::resize_file(host.root() / "shared.log", 0);
    return growth;
  };
  EXPECT_GT(charged_to_the_first(std::set<std::uint64_t>{1}), Quantity(512_KiB));
  EXPECT_EQ(charged_to_the_first(std::nullopt), Quantity{});
}

}  // namespace
}  // namespace plimsoll::daemon
