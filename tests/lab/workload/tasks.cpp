#include "tasks.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <map>
#include <string>

namespace load {
namespace {

[[noreturn]] void* sleep_for_ever(void* /*unused*/) {
  for (;;) {
    pause();
  }
}

bool start_idle_thread() {
  constexpr std::size_t kStackBytes = 64 << 10;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  pthread_t thread{};
  const int error = pthread_create(&thread, &attributes, sleep_for_ever, nullptr);
  pthread_attr_destroy(&attributes);
  return error == 0;
}

bool leave_zombie() {
  const pid_t child = fork();
  if (child == 0) std::_Exit(EXIT_SUCCESS);
  return child > 0;
}

}  // namespace

bool fork_idle_child() {
  const pid_t child = fork();
  if (child == 0) sleep_for_ever(nullptr);
  return child > 0;
}

void run_program() {
  const pid_t child = fork();
  if (child == 0) {
    execl("/proc/self/exe", "load", "exit", nullptr);
    std::_Exit(EXIT_FAILURE);
  }
  int status = 0;
  attempt(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

Activity multiply(const Options& options) {
  const std::map<std::string, bool (*)()> kinds = {
      {"process", fork_idle_child}, {"thread", start_idle_thread}, {"zombie", leave_zombie}};
  return {options.number("count", 0), [create = kinds.at(options.text("kind", "process"))](
                                          std::int64_t /*index*/) { attempt(create()); }};
}

}  // namespace load
