// The aggregator and the CLI explain and replay entries that another program, of any release, has written.

#include <google/protobuf/text_format.h>

#include "agent/journal/replay.h"
#include "agent/journal/story.h"
#include "tests/fuzz/fuzzer.h"

namespace plimsoll {

void check(std::string_view input) {
  const google::protobuf::LogSilencer quiet;
  v1::JournalEntry entry;
  const std::string bytes(input);
  // As text too, which is how the seeds are written.
  if (!(input.starts_with("inputs") ? google::protobuf::TextFormat::ParseFromString(bytes, &entry)
                                    : entry.ParseFromString(bytes))) {
    return;
  }
  require(journal::replay({&entry, 1}, "").value().decisions_size() <= 1);
  // Each pod's fate is told once.
  if (entry.has_inputs()) require(journal::story_of(entry).pods_size() == entry.inputs().pods_size());
}

}  // namespace plimsoll
