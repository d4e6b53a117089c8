#include "progress.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <ctime>
#include <memory>
#include <system_error>

namespace load {
namespace {

Progress& create_page() {
  constexpr int kPublishedDescriptor = 100;
  const int file = memfd_create("progress", 0);
  if (file < 0 || ftruncate(file, sizeof(Progress)) != 0) throw_errno("memfd");
  void* page = mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  require(page != MAP_FAILED && dup2(file, kPublishedDescriptor) >= 0, "publish progress");
  return *std::construct_at(static_cast<Progress*>(page));
}

}  // namespace

Progress& Progress::publish() {
  static Progress& progress = create_page();
  return progress;
}

void Progress::step(std::int64_t began_ns) {
  const auto ended_ns = now_ns();
  const auto took_ns = ended_ns - began_ns;
  auto longest = longest_pause_ns.load();
  while (took_ns > longest && !longest_pause_ns.compare_exchange_weak(longest, took_ns)) {
  }
  last_step_ns = ended_ns;
  ++steps;
}

std::int64_t now_ns() {
  timespec time{};
  clock_gettime(CLOCK_BOOTTIME, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

bool attempt(bool succeeded) {
  if (!succeeded) ++Progress::publish().failures;
  return succeeded;
}

void throw_errno(const char* what) { throw std::system_error(errno, std::generic_category(), what); }

void require(bool succeeded, const char* what) {
  if (!succeeded) throw_errno(what);
}

}  // namespace load
