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
