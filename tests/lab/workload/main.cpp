// The program that every pod of the lab runs. With no arguments it idles, as a sandbox must.
// SIGUSR1 starts the activity, and SIGUSR2 stops it.

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <thread>

#include "activities.h"
#include "options.h"
#include "progress.h"
#include "tasks.h"

namespace load {
namespace {

sigset_t block_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGTERM, SIGUSR1, SIGUSR2}) {
    sigaddset(&signals, number);
  }
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

void fork_idle_children(std::int64_t count) {
  for (; count > 0; --count) {
    require(fork_idle_child(), "fork");
  }
}

[[noreturn]] void serve(const Options& options) {
  const sigset_t signals = block_signals();
  fork_idle_children(options.number("children", 0));
  Progress& progress = Progress::publish();
  Heap heap(options.number("hold", 0) + options.number("size", 0));
  for (auto mib = options.number("hold", 0); mib > 0; --mib) {
    heap.grow();
  }
  const Activity activity = prepare(options, heap);
  const std::string on_term = options.text("term", "exit");
  progress.phase = Phase::kReady;

  std::atomic<bool> stopped = false;
  std::jthread worker;
  int number = options.number("autostart", 0) != 0 ? SIGUSR1 : 0;
  for (;; sigwait(&signals, &number)) {
    if (number == SIGUSR1 && !worker.joinable()) {
      worker = std::jthread([&] { perform(activity, options, stopped, progress); });
    } else if (number == SIGUSR2) {
      stopped = true;
    } else if (number == SIGTERM && on_term != "ignore") {
      stopped = true;
      if (on_term == "linger") {
        heap.release_over(std::chrono::seconds(2));
      }
      std::_Exit(EXIT_SUCCESS);
    }
  }
}

}  // namespace
}  // namespace load

int main(int argc, char** argv) {
  try {
    const load::Options options(std::span(argv, static_cast<std::size_t>(argc)).subspan(1));
    if (options.activity() == "exit") return EXIT_SUCCESS;
    load::serve(options);
  } catch (const std::exception& error) {
    static_cast<void>(std::fprintf(stderr, "load: %s\n", error.what()));
    return EXIT_FAILURE;
  }
}
