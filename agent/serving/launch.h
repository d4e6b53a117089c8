#pragma once

// The `main` of a long-running program.

#include "agent/serving/lifecycle.h"

namespace plimsoll {

// What a command line asks for, once all that it names has been read and found good.
struct Launch {
  // If set, the program prints this and exits.
  std::function<Result<std::string>()> answer;
  bool check_only = false;
  std::filesystem::path watched_file;
  std::function<Status(Lifecycle&)> run;
  // Called once the log's thread has ended too.
  std::function<void()> after_run = [] {};
};

// Gives the exit code: 2 if `configure` fails, and 1 for any other failure. `configure` also vets each
// reload, so it must change nothing.
int launch(std::string_view program, const char* const* argv,
           const std::function<Result<Launch>()>& configure);

}  // namespace plimsoll
