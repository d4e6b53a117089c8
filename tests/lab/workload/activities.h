#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <span>
#include <string>

#include "options.h"
#include "progress.h"

namespace load {

constexpr std::int64_t kMiB = 1 << 20;
constexpr std::int64_t kEndless = std::numeric_limits<std::int64_t>::max();

// Anonymous memory that becomes resident one MiB at a time. Any thread may grow it.
class Heap {
 public:
  explicit Heap(std::int64_t capacity_mib);

  void grow();
  void release_over(std::chrono::milliseconds duration);

 private:
  std::span<std::byte> memory_;
  std::atomic<std::size_t> used_mib_ = 0;
};

// Work in numbered steps. Where a step moves data, it moves one MiB.
struct Activity {
  std::int64_t steps = 0;
  std::function<void(std::int64_t)> step;
};

int open_file(const std::string& path);

// Opens and creates whatever the named activity needs.
Activity prepare(const Options& options, Heap& heap);

// Runs the steps on `threads` threads at `rate` a second, resting `rest_ms` after each,
// until they are done or `stopped` is set.
void perform(const Activity& activity, const Options& options, const std::atomic<bool>& stopped,
             Progress& progress);

}  // namespace load
