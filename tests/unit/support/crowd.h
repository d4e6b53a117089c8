#pragma once

#include <functional>
#include <latch>
#include <thread>
#include <vector>

#include "agent/model/units.h"

namespace plimsoll {

inline constexpr int kCrowd = 4;

// Runs `work(member)` on several threads that start together, and waits for them.
inline void in_a_crowd(const std::function<void(int)>& work) {
  std::latch ready(kCrowd);
  std::vector<std::jthread> threads(kCrowd);
  for (int member = 0; member < kCrowd; ++member) {
    threads[member] = std::jthread([&, member] {
      ready.arrive_and_wait();
      work(member);
    });
  }
}

inline bool eventually(const std::function<bool()>& holds) {
  for (const Time give_up = Clock::now() + 1min; !holds(); std::this_thread::sleep_for(2ms)) {
    if (Clock::now() > give_up) return false;
  }
  return true;
}

}  // namespace plimsoll
