#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <thread>

#include "agent/model/units.h"
#include "cgroups/file.h"

namespace plimsoll {

// A descriptor that one thread makes readable for another. Ringing never blocks.
class Bell {
 public:
  Bell();
  int descriptor() const { return event_.descriptor(); }
  void ring() const;
  void silence() const;

 private:
  cgroups::File event_;
};

// A thread that runs one step at once, whenever it is poked, and when the wait that the step returned is
// over. Steps look at how things are, not at what happened, so pokes may merge.
class Worker {
 public:
  static constexpr Duration kUntilPoked = std::chrono::hours(24);

  ~Worker() { stop(); }

  // The step also runs whenever `also_on` is readable. Pokes before the start are kept.
  void start(const char* name, std::function<Duration()> step, int also_on = -1);
  void poke() const { bell_.ring(); }
  // Waits for a step that is under way.
  void stop();

 private:
  Bell bell_;
  std::jthread thread_;
};

// Slow tasks, each on a thread of its own, and at most one at a time for a key.
class Jobs {
 public:
  ~Jobs() { stop(); }

  // False if a job with this key is still running, or if the node has no PID left for a thread.
  bool start(const std::string& key, std::function<void()> task);
  // Waits for the running jobs, and starts no more.
  void stop();

 private:
  struct Job {
    std::atomic<bool> finished = false;
    std::jthread thread;
  };
  std::mutex mutex_;
  std::map<std::string, Job> jobs_;
  bool stopped_ = false;
};

// A value that threads share. The guard never uses one.
template <class Value>
class Shared {
 public:
  Shared() = default;
  explicit Shared(Value value) : value_(std::move(value)) {}

  Value get() const {
    return read([](const Value& value) { return value; });
  }
  // True if that was a change.
  bool set(Value value) {
    return write([&value](Value& held) { return std::exchange(held, value) != value; });
  }
  template <class Reader>
  auto read(Reader reader) const {
    const std::scoped_lock lock(mutex_);
    return reader(value_);
  }
  template <class Writer>
  auto write(Writer writer) {
    const std::scoped_lock lock(mutex_);
    return writer(value_);
  }

 private:
  mutable std::mutex mutex_;
  Value value_{};
};

}  // namespace plimsoll
