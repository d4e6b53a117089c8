// Checksums keep random bytes from getting far. So the input is first the file itself, and then a script of
// appends, restarts and damage to it.

#include <fstream>
#include <set>

#include "agent/journal/file.h"
#include "tests/fuzz/fuzzer.h"

namespace plimsoll {
namespace {

constexpr std::int64_t kSize = 512;

std::vector<std::string> records_of(const journal::File& file) {
  std::vector<std::string> records;
  for (std::uint64_t sequence = 0, before = 0; auto record = file.next(sequence); before = sequence) {
    require(sequence > before);
    records.push_back(*record);
  }
  return records;
}

void damage(const std::string& path, int offset) {
  std::fstream file(path, std::ios::in | std::ios::out | std::ios::binary);
  const int byte = file.seekg(offset).get();
  file.seekp(offset).put(static_cast<char>(byte ^ 0x21));
}

}  // namespace

void check(std::string_view input) {
  records_of(journal::File(file_with(input), kSize));

  const std::string path = file_with("");
  std::optional<journal::File> file(std::in_place, path, kSize);
  std::set<std::string> written;
  bool damaged = false;
  for (input = input.substr(0, 64); input.size() >= 2; input.remove_prefix(2)) {
    const auto amount = static_cast<unsigned char>(input[1]);
    if (input[0] == 'd' || input[0] == 'D') {
      damage(path, amount + (input[0] == 'D' ? 256 : 0));
      damaged = true;
    } else if (input[0] == 'r') {
      const std::vector<std::string> before = records_of(*file);
      file.emplace(path, kSize);
      require(damaged || records_of(*file) == before);
    } else {
      const std::string record = std::to_string(written.size()) + std::string(amount, '.');
      const Status status = file->append(record);
      require(status.ok() == (std::ssize(record) + 16 <= kSize / 2));
      if (!status.ok()) continue;
      written.insert(record);
      require(records_of(*file).back() == record);
    }
  }
  for (const std::string& record : records_of(*file)) require(written.contains(record));
  // Whatever happened before, what is written after a restart outlasts the next one.
  file.emplace(path, kSize);
  require(file->append("last").ok());
  require(std::ranges::count(records_of(journal::File(path, kSize)), "last") == 1);
}

}  // namespace plimsoll
