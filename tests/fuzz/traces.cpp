#include <absl/strings/str_replace.h>

#include <cmath>

#include "agent/cli/usage_file.h"
#include "tests/fuzz/fuzzer.h"

namespace plimsoll {

void check(std::string_view input) {
  using recommend::Sample;
  const auto samples = cli::read_usage_file(file_with(input));
  if (!accepted(samples)) return;
  require(!samples->empty() && std::ranges::is_sorted(*samples, {}, &Sample::time));
  for (const Sample& sample : *samples) {
    require(sample.time >= WallTime{} && sample.memory_peak.value_or(Bytes{}).count >= 0);
    require(std::isfinite(sample.cpu_cores.value_or(0)) && sample.cpu_cores.value_or(0) >= 0);
  }
  // Saved again by a Windows editor, plain text gives the same.
  if (!std::ranges::all_of(input, [](char c) { return c == '\n' || (c >= ' ' && c <= '~'); })) return;
  const auto again = cli::read_usage_file(
      file_with("\xEF\xBB\xBF" + absl::StrReplaceAll(std::string(input), {{"\n", "\r\n"}})));
  const auto values = [](const Sample& s) { return std::tuple(s.time, s.cpu_cores, s.memory_peak); };
  require(again.ok() && std::ranges::equal(*samples, *again, {}, values, values));
}

}  // namespace plimsoll
