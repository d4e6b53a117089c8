#pragma once

#include <deque>
#include <functional>
#include <map>
#include <string>

#include "agent/threads/worker.h"

namespace plimsoll::aggregator::vpa {

// Runs slow calls one after another, on a thread of its own. A call replaces a waiting one with the same key.
class Errands {
 public:
  explicit Errands(const char* name) {
    worker_.start(name, [this] { return step(); });
  }

  void add(const std::string& key, std::function<void()> call) {
    queue_.write([&](Queue& queue) {
      if (queue.calls.insert_or_assign(key, std::move(call)).second) queue.order.push_back(key);
    });
    worker_.poke();
  }
  void stop() { worker_.stop(); }

 private:
  struct Queue {
    std::deque<std::string> order;
    std::map<std::string, std::function<void()>> calls;
  };

  Duration step() {
    const std::function<void()> call = queue_.write([](Queue& queue) -> std::function<void()> {
      if (queue.order.empty()) return nullptr;
      auto next = queue.calls.extract(queue.order.front());
      queue.order.pop_front();
      return std::move(next.mapped());
    });
    if (!call) return Worker::kUntilPoked;
    call();
    return 0s;
  }

  Shared<Queue> queue_;
  Worker worker_;
};

}  // namespace plimsoll::aggregator::vpa
