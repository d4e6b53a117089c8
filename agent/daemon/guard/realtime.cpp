#include "agent/daemon/guard/realtime.h"

#include <link.h>
#include <malloc.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include <array>
#include <cstring>
#include <string_view>
#include <vector>

#include "cgroups/file.h"

namespace plimsoll::daemon {
namespace {

// The guard runs only this code. The rest, mostly gRPC and TLS, is locked only as far as it gets used.
int fault_in_guard_code(dl_phdr_info* object, std::size_t /*size*/, void* /*unused*/) {
  const std::string_view name = object->dlpi_name;
  if (!name.empty() && name.find("/libc.so") == std::string_view::npos) return 0;
  for (const ElfW(Phdr) & segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
    if (segment.p_type == PT_LOAD)
      ::mlock(reinterpret_cast<void*>(object->dlpi_addr + segment.p_vaddr), segment.p_memsz);
  }
  return 0;
}

// The last block is never freed, which keeps the allocator from giving the pages before it back.
void fault_in_heap_and_stack() {
  constexpr std::size_t kBlock = 32 << 10;
  std::array<char, 2 * kBlock> stack;
  ::explicit_bzero(stack.data(), stack.size());
  const std::vector<std::vector<char>> blocks(8, std::vector<char>(kBlock, 1));
  thread_local const std::vector<char> keep(kBlock, 1);
}

}  // namespace

void prepare_process() {
  // Huge pages would make each thread's stack and heap 2 MiB.
  ::prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
  // Large, brief buffers go back to the kernel at once. Locked heap never does.
  ::mallopt(M_MMAP_THRESHOLD, 128 << 10);
  // Enough that the guard never shares an arena, and so a lock, with a slow thread.
  ::mallopt(M_ARENA_MAX, 1024);
  // Each pod keeps about five descriptors open.
  if (rlimit files{}; ::getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &files);
  }
  cgroups::File::for_writing("/proc/self/oom_score_adj").write("-1000");
}

Status lock_memory() {
  ::malloc_trim(0);
  if (::mlockall(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT) != 0)
    return cgroups::errno_status("cannot lock memory (needs CAP_IPC_LOCK)");
  ::dl_iterate_phdr(fault_in_guard_code, nullptr);
  return absl::OkStatus();
}

Status become_realtime() {
  fault_in_heap_and_stack();
  // Under the kernel's interrupt threads, which run at 50.
  const sched_param priority{.sched_priority = 40};
  if (::sched_setscheduler(0, SCHED_FIFO, &priority) == 0) return absl::OkStatus();
  return cgroups::errno_status("cannot get real-time priority (needs CAP_SYS_NICE)");
}

}  // namespace plimsoll::daemon
