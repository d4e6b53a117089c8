#pragma once

// Each fuzzer includes this once, and defines `check`.

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <source_location>
#include <string>
#include <string_view>

#include "agent/model/result.h"

namespace plimsoll {

void check(std::string_view input);

inline void require(bool holds, std::source_location where = std::source_location::current()) {
  if (holds) return;
  std::fprintf(stderr, "%s:%u: this property does not hold\n", where.file_name(), where.line());
  std::abort();
}

// A refusal must be fit for a terminal, whatever the input held.
template <class Value>
bool accepted(const Result<Value>& result) {
  const std::string message = message_of(result.status());
  require(result.ok() == message.empty() && message.size() < 2000);
  require(std::ranges::all_of(message, [](char letter) { return letter >= ' ' && letter <= '~'; }));
  return result.ok();
}

// The path of a file in memory that holds `content`, until the next call.
inline std::string file_with(std::string_view content) {
  static const int descriptor = ::memfd_create("input", 0);
  require(::ftruncate(descriptor, 0) == 0);
  require(content.empty() || ::pwrite(descriptor, content.data(), content.size(), 0) == std::ssize(content));
  return "/proc/self/fd/" + std::to_string(descriptor);
}

}  // namespace plimsoll

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  plimsoll::check({reinterpret_cast<const char*>(data), size});
  return 0;
}
