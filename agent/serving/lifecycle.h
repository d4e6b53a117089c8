#pragma once

// How a long-running program starts, stops and takes up new settings, and what it tells systemd.

#include <filesystem>
#include <functional>
#include <string>

#include "agent/model/result.h"
#include "agent/model/units.h"

namespace plimsoll {

class Lifecycle {
 public:
  struct Hooks {
    std::function<bool()> ready = [] { return true; };
    // Feeds systemd's watchdog while it holds.
    std::function<bool()> alive = [] { return true; };
    std::function<bool()> must_restart = [] { return false; };
    std::function<void(const std::string& why)> on_bad_settings;
  };

  // Make it before any thread starts, so that only its waits see the signals. A change to `watched_file`, if
  // that is not empty, counts as a SIGHUP. `check_settings` reads the settings as a new start would.
  Lifecycle(std::filesystem::path watched_file, std::function<Status()> check_settings);

  // Returns at a stop signal, at a SIGHUP with good settings, or when it must restart.
  void serve(const Hooks& hooks);
  // False if a stop signal came.
  static bool sleep(Duration duration);

  // Call it once all has been shut down. Unless told to stop, it becomes the program afresh, under the same
  // PID.
  Status finish(const char* const* argv) const;

 private:
  bool file_has_changed();

  const std::filesystem::path watched_file_;
  const std::function<Status()> check_settings_;
  std::string contents_;
  bool reloading_ = false;
};

}  // namespace plimsoll
