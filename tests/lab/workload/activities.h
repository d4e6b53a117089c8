#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

#include "options.h"
#include "progress.h"

namespace load {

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

// Opens and creates whatever the named activity needs.
Activity prepare(const Options& options, Heap& heap);

// Runs the steps on `threads` threads at `rate` a second, until they are done or `stopped` is set.
void perform(const Activity& activity, const Options& options, const std::atomic<bool>& stopped,
             Progress& progress);

}  // namespace load
