#include "cgroups/hierarchy.h"

#include <poll.h>

#include <algorithm>

#include "tests/unit/support/matchers.h"
#include "tests/unit/support/scratch.h"

namespace plimsoll::cgroups {
namespace {

const std::string kId(64, 'a');

std::vector<PodCgroup> scan(const Scratch& mount) {
  auto pods = PodScanner().scan(mount.root(), find_pods_parent(mount.root(), ""));
  std::ranges::sort(pods, {}, &PodCgroup::uid);
  return pods;
}

TEST(Hierarchy, FindsPodsUnderTheSystemdDriver) {
  const Scratch mount;
  mount.directory("kubepods.slice/kubepods-pod1_2.slice/cri-containerd-" + kId + ".scope");
  mount.directory("kubepods.slice/kubepods-besteffort.slice/kubepods-besteffort-pod3_4.slice/crio-conmon-" +
                  kId + ".scope");
  const auto pods = scan(mount);
  EXPECT_EQ(find_pods_parent(mount.root(), "/")->driver, Driver::kSystemd);
  ASSERT_EQ(pods.size(), 2);
  EXPECT_EQ(std::pair(pods[0].uid, pods[0].tier), std::pair(std::string("1-2"), Tier::kTop));
  EXPECT_EQ(pods[0].containers.at(0).container_id, kId);
  EXPECT_EQ(std::pair(pods[1].uid, pods[1].tier), std::pair(std::string("3-4"), Tier::kBestEffort));
  EXPECT_TRUE(pods[1].containers.empty());
}

TEST(Hierarchy, FindsPodsUnderTheCgroupfsDriver) {
  const Scratch mount;
  mount.directory("kubepods/burstable/pod1-2/" + kId);
  mount.directory("kubepods/other");
  const auto pods = scan(mount);
  ASSERT_EQ(pods.size(), 1);
  EXPECT_EQ(pods[0].uid, "1-2");
  EXPECT_EQ(pods[0].tier, Tier::kBurstable);
  EXPECT_EQ(pods[0].containers.at(0).container_id, kId);
}

TEST(Hierarchy, ACgroupRootPrefixesEverySlice) {
  const Scratch mount;
  const Path expected = mount.directory("kubelet.slice/kubelet-kubepods.slice");
  EXPECT_EQ(find_pods_parent(mount.root(), "/kubelet")->path, expected);
  EXPECT_FALSE(find_pods_parent(mount.root(), ""));
}

TEST(Hierarchy, ANewContainerIsAnnounced) {
  const Scratch mount;
  mount.directory("kubepods/pod1");
  PodScanner scanner;
  scanner.scan(mount.root(), find_pods_parent(mount.root(), ""));
  pollfd change{.fd = scanner.descriptor(), .events = POLLIN};
  EXPECT_EQ(::poll(&change, 1, 0), 0);
  mount.directory("kubepods/pod1/" + kId);
  EXPECT_EQ(::poll(&change, 1, 0), 1);
}

TEST(Hierarchy, AnythingButCgroupV2IsRefused) {
  EXPECT_THAT(error_of(require_unified(Scratch().root())), HasSubstr("needs cgroup v2"));
}

}  // namespace
}  // namespace plimsoll::cgroups
