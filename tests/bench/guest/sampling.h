#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace witness {

// Times are since boot, as in /proc/uptime.
using Time = std::chrono::nanoseconds;

Time now();
double milliseconds(Time time);

// Throws the current errno unless `succeeded`.
void require(bool succeeded, const std::string& what);

// Locks memory and takes a real-time priority, so that neither load nor shortage delays a sample.
void become_punctual();

// Sleeps to absolute times, so that the cost of a sample does not stretch the period.
class Metronome {
 public:
  void wait(Time period);

 private:
  Time due_ = now();
};

// A file of procfs or cgroupfs that stays open, and is read without allocating.
class KernelFile {
 public:
  explicit KernelFile(const std::string& path);
  KernelFile(const KernelFile&) = delete;
  KernelFile& operator=(const KernelFile&) = delete;
  ~KernelFile();

  // Empty once the process or cgroup is gone. Valid until the next read.
  std::string_view read();

  // The number that the file starts with, or 0.
  std::int64_t read_number();

 private:
  int descriptor_;
  std::array<char, 16384> buffer_{};
};

// The number on the line that starts with `key`, or 0.
std::int64_t field(std::string_view text, std::string_view key);

// When a condition first held: midway between the last sample without it and the first with it.
class Onset {
 public:
  void sample(Time time, bool holds);
  [[nodiscard]] std::optional<Time> time() const { return time_; }
  [[nodiscard]] Time uncertainty() const { return uncertainty_; }

 private:
  Time last_without_ = now();
  std::optional<Time> time_;
  Time uncertainty_{};
};

// For JSON: the milliseconds between two moments, or null unless both came.
std::string interval(std::optional<Time> from, std::optional<Time> to);

}  // namespace witness
