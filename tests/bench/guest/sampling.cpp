#include "sampling.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <ctime>
#include <system_error>

namespace witness {
namespace {

std::int64_t leading_number(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  std::int64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

}  // namespace

Time now() {
  timespec time{};
  clock_gettime(CLOCK_BOOTTIME, &time);
  return std::chrono::seconds(time.tv_sec) + Time(time.tv_nsec);
}

double milliseconds(Time time) { return std::chrono::duration<double, std::milli>(time).count(); }

void require(bool succeeded, const std::string& what) {
  if (!succeeded) throw std::system_error(errno, std::generic_category(), what);
}

void become_punctual() {
  // Above every guard, so that none can act unobserved by taking the witness's CPU.
  const sched_param priority{.sched_priority = sched_get_priority_max(SCHED_FIFO)};
  require(mlockall(MCL_CURRENT | MCL_FUTURE) == 0, "mlockall");
  require(sched_setscheduler(0, SCHED_FIFO, &priority) == 0, "sched_setscheduler");
}

void Metronome::wait(Time period) {
  // Missed beats are dropped: catching up at this priority would starve what is being timed.
  due_ = std::max(due_ + period, now() + period / 2);
  const auto seconds = std::chrono::floor<std::chrono::seconds>(due_);
  const timespec until{.tv_sec = seconds.count(), .tv_nsec = (due_ - seconds).count()};
  clock_nanosleep(CLOCK_BOOTTIME, TIMER_ABSTIME, &until, nullptr);
}

KernelFile::KernelFile(const std::string& path) : descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
  require(descriptor_ >= 0, path);
}

KernelFile::~KernelFile() { close(descriptor_); }

std::string_view KernelFile::read() {
  const ssize_t length = pread(descriptor_, buffer_.data(), buffer_.size(), 0);
  return {buffer_.data(), static_cast<std::size_t>(std::max<ssize_t>(length, 0))};
}

std::int64_t KernelFile::read_number() { return leading_number(read()); }

std::int64_t field(std::string_view text, std::string_view key) {
  for (auto at = text.find(key); at != std::string_view::npos; at = text.find(key, at + 1)) {
    if (at == 0 || text[at - 1] == '\n') return leading_number(text.substr(at + key.size()));
  }
  return 0;
}

void Onset::sample(Time time, bool holds) {
  if (time_) return;
  if (holds) {
    uncertainty_ = (time - last_without_) / 2;
    time_ = time - uncertainty_;
  } else {
    last_without_ = time;
  }
}

std::string interval(std::optional<Time> from, std::optional<Time> to) {
  return from && to ? std::to_string(milliseconds(*to - *from)) : "null";
}

}  // namespace witness
