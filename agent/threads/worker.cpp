#include "agent/threads/worker.h"

#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>

namespace plimsoll {

Bell::Bell() : event_(::eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)) {}

void Bell::ring() const { ::eventfd_write(descriptor(), 1); }

void Bell::silence() const {
  eventfd_t rings = 0;
  ::eventfd_read(descriptor(), &rings);
}

void Worker::start(const char* name, std::function<Duration()> step, int also_on) {
  thread_ = std::jthread([this, name, step = std::move(step), also_on](const std::stop_token& stop) {
    ::pthread_setname_np(::pthread_self(), name);
    std::array<pollfd, 2> sources{
        {{.fd = bell_.descriptor(), .events = POLLIN}, {.fd = also_on, .events = POLLIN}}};
    while (!stop.stop_requested()) {
      const auto wait = std::chrono::ceil<std::chrono::milliseconds>(std::max(step(), Duration::zero()));
      if (::poll(sources.data(), sources.size(), static_cast<int>(wait.count())) > 0) bell_.silence();
    }
  });
}

void Worker::stop() {
  if (!thread_.joinable()) return;
  thread_.request_stop();
  poke();
  thread_.join();
}

bool Jobs::start(const std::string& key, std::function<void()> task) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(jobs_, [](const auto& entry) { return entry.second.finished.load(); });
  if (stopped_ || jobs_.contains(key)) return false;
  Job& job = jobs_[key];
  try {
    job.thread = std::jthread([&job, task = std::move(task)] {
      task();
      job.finished = true;
    });
  } catch (const std::system_error&) {
    jobs_.erase(key);
    return false;
  }
  return true;
}

void Jobs::stop() {
  std::map<std::string, Job> running;
  const std::scoped_lock lock(mutex_);
  stopped_ = true;
  running.swap(jobs_);
}

}  // namespace plimsoll
