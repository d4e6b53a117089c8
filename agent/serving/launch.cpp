#include "agent/serving/launch.h"

#include <absl/synchronization/mutex.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>
#include <sys/stat.h>

namespace plimsoll {
namespace {

constexpr int kFailed = 1;
constexpr int kBadSetting = 2;

// The usual soft limit is 1,024. A daemon needs about five for each pod, and the aggregator one for each
// node.
void allow_many_descriptors() {
  if (rlimit files{}; ::getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &files);
  }
}

Status print(const Result<std::string>& text) {
  if (text.ok()) fmt::print("{}", *text);
  return text.status();
}

Status carry_out(const Launch& asked, const char* const* argv, std::function<Status()> check_settings) {
  if (asked.answer) return print(asked.answer());
  if (asked.check_only) return print("The configuration is valid.\n");
  ::umask(0077);
  allow_many_descriptors();
  // Debian's Abseil is a debug build. It would enter each of gRPC's locks in a graph, whose memory only
  // grows, and abort at a cycle that need be no deadlock.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  Lifecycle lifecycle(asked.watched_file, std::move(check_settings));
  Status status = asked.run(lifecycle);
  spdlog::shutdown();
  asked.after_run();
  status.Update(lifecycle.finish(argv));
  return status;
}

}  // namespace

int launch(std::string_view program, const char* const* argv,
           const std::function<Result<Launch>()>& configure) {
  const Result<Launch> asked = configure();
  const Status status =
      asked.ok() ? carry_out(*asked, argv, [&configure] { return configure().status(); }) : asked.status();
  if (status.ok()) return 0;
  fmt::print(stderr, "{}: {}\n", program, message_of(status));
  return asked.ok() ? kFailed : kBadSetting;
}

}  // namespace plimsoll
