#include "cgroups/filesystem.h"

#include <unistd.h>

#include "tests/unit/support/matchers.h"
#include "tests/unit/support/scratch.h"

namespace plimsoll::cgroups {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t kMebibyte = 1 << 20;

TreeWalk walked(const Path& root) {
  TreeWalk walk(root);
  while (walk.advance(3)) {
  }
  return walk;
}

// Bytes that no filesystem can compress.
std::string noise() {
  std::string bytes(kMebibyte, '\0');
  std::ifstream("/dev/urandom").read(bytes.data(), kMebibyte);
  return bytes;
}

TEST(TreeWalk, CountsAllocatedBlocksOnceAndFollowsNoLink) {
  const Scratch scratch;
  fs::create_hard_link(scratch.write("pod/deep/data", noise()), scratch.root() / "pod/again");
  fs::resize_file(scratch.write("pod/sparse", ""), 500 * kMebibyte);
  scratch.write("host/large", noise());
  fs::create_directory_symlink(scratch.root() / "host", scratch.root() / "pod/link");
  const TreeWalk walk = walked(scratch.root() / "pod");
  EXPECT_EQ(walk.total().bytes / kMebibyte, 1);
  EXPECT_EQ(walk.total().inodes, 4);
  EXPECT_EQ(error_of(walk.problem()), "ok");
  EXPECT_EQ(walk.device(), space_at(scratch.root() / "not/made/yet")->device);
}

TEST(TreeWalk, SaysWhenATreeIsTooDeepButNotWhenItHasGone) {
  const Scratch scratch;
  Path deep;
  for (std::size_t i = 0; i < TreeWalk::kDeepest + 1; ++i) deep /= "d";
  scratch.directory(deep);
  EXPECT_THAT(error_of(walked(scratch.root()).problem()), HasSubstr("more than 256 directories deep"));
  EXPECT_EQ(error_of(walked(scratch.root() / "gone").problem()), "ok");
}

TEST(OpenFiles, IncludeADeletedOne) {
  const Scratch scratch;
  const File file = File::for_writing(scratch.write("data", noise()));
  fs::remove(scratch.root() / "data");
  int budget = 1000;
  int found = 0;
  for_each_open_file(::getpid(), budget, [&found](const FileSize& size) {
    if (size.deleted && size.writable && size.allocated / kMebibyte == 1) ++found;
  });
  EXPECT_EQ(found, 1);
}

TEST(Logs, AreOneContainersFilesAlone) {
  const Scratch scratch;
  for (const char* name : {"1.log", "1.log.20270102-101500.gz", "1.log.2026-notes", "11.log"})
    scratch.write(name, "text");
  EXPECT_EQ(log_files(scratch.root() / "1.log").size(), 2U);
  remove_log_files(scratch.root() / "1.log");
  EXPECT_EQ(std::distance(fs::directory_iterator(scratch.root()), {}), 2);
}

TEST(Layers, ComeFromTheRootMountAlone) {
  EXPECT_EQ(
      parse_upper_directory(
          "9 8 0:50 / /data rw - overlay overlay rw,upperdir=/other\n"
          "8 1 0:40 / / rw master:1 - overlay overlay rw,lowerdir=/l,upperdir=/a\\040b/fs,workdir=/w\n"),
      Path("/a b/fs"));
  EXPECT_EQ(parse_upper_directory("8 1 8:1 / / rw shared:1 - ext4 /dev/vda rw\n"), std::nullopt);
}

}  // namespace
}  // namespace plimsoll::cgroups
