#include "agent/journal/file.h"

#include <rapidcheck.h>

#include "tests/unit/support/matchers.h"
#include "tests/unit/support/scratch.h"

namespace plimsoll::journal {
namespace {

std::vector<std::string> contents(const File& file) {
  std::vector<std::string> records;
  for (std::uint64_t position = 0; const auto record = file.next(position);) records.push_back(*record);
  return records;
}

TEST(JournalFile, ATornRecordCostsOnlyItself) {
  const Scratch directory;
  const cgroups::Path path = directory.root() / "journal";
  for (const char* record : {"first", "second"}) ASSERT_TRUE(File(path, 1024).append(record).ok());
  std::string bytes = *cgroups::read_file(path);
  bytes[bytes.find("second")] = 'X';
  directory.write("journal", bytes);
  ASSERT_TRUE(File(path, 1024).append("third").ok());
  EXPECT_THAT(contents(File(path, 1024)), ElementsAre("first", "third"));
}

TEST(JournalFile, DamageAnywhereCostsOnlyTheRecordsThatItTouches) {
  EXPECT_TRUE(rc::check([] {
    const Scratch directory;
    const cgroups::Path path = directory.root() / "journal";
    File file(path, 512);
    for (int i = *rc::gen::inRange(3, 24); i > 0; --i)
      RC_ASSERT(file.append(std::string(*rc::gen::inRange(8, 40), static_cast<char>('a' + i))).ok());
    const std::vector<std::string> before = contents(file);
    std::string bytes = *cgroups::read_file(path);
    bytes[*rc::gen::resize(100, rc::gen::inRange(0, 512))] ^= 0x55;
    directory.write("journal", bytes);

    RC_ASSERT(File(path, 512).append("afterwards").ok());

    const std::vector<std::string> after = contents(File(path, 512));
    RC_ASSERT(after.back() == "afterwards");
    // The older half may have made way.
    const auto newest = std::span(before).last(std::min<std::size_t>(before.size(), 4));
    const auto is_lost = [&after](const std::string& record) {
      return std::ranges::count(after, record) != 1;
    };
    RC_ASSERT(std::ranges::count_if(newest, is_lost) <= 1);
  }));
}

TEST(JournalFile, ReadsFormatVersionOne) {
  using namespace std::string_literals;
  const Scratch directory;
  EXPECT_THAT(contents(File(directory.write("journal", "\7\0\0\0\0\0\0\0\2\0\0\0\134\113\034\230hi"s), 1024)),
              ElementsAre("hi"));
}

TEST(JournalFile, SaysWhyItCannotWrite) {
  const Scratch directory;
  File file(directory.root() / "later/journal", 1024);
  EXPECT_THAT(error_of(file.append("lost")), HasSubstr("No such file"));
  directory.directory("later");
  EXPECT_TRUE(file.append("kept").ok());
  EXPECT_THAT(error_of(file.append(std::string(600, 'x'))), HasSubstr("larger than half"));
}

TEST(JournalFile, KeepsTheNewestRecordsInOrderAcrossRestartsAndNeverGrows) {
  EXPECT_TRUE(rc::check([] {
    const Scratch directory;
    const cgroups::Path path = directory.root() / "journal";
    std::optional<File> file(std::in_place, path, 256);
    std::vector<std::string> written;
    for (int i = *rc::gen::inRange(1, 14); i > 0; --i) {
      RC_ASSERT(file->append(written.emplace_back(*rc::gen::element(16, 16, 48, 7), 'a' + i)).ok());
      if (*rc::gen::arbitrary<bool>()) file.emplace(path, 256);
    }
    const std::vector<std::string> kept = contents(File(path, 256));
    RC_ASSERT(kept.size() >= std::min<std::size_t>(written.size(), 3));
    RC_ASSERT(std::equal(kept.rbegin(), kept.rend(), written.rbegin()));
    RC_ASSERT(std::filesystem::file_size(path) == 256U);
  }));
}

}  // namespace
}  // namespace plimsoll::journal
