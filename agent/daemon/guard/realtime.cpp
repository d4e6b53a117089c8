#include "agent/daemon/guard/realtime.h"

#include <link.h>
#include <malloc.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <string_view>
#include <vector>

#include "cgroups/file.h"

namespace plimsoll::daemon {
namespace {

struct Mapping {
  void* start;
  std::size_t size;
  // The guard runs this program and libc. The rest is mostly gRPC and TLS.
  bool for_guard;
};

int add_read_only_mappings(dl_phdr_info* object, std::size_t /*size*/, void* mappings) {
  const std::string_view name = object->dlpi_name;
  const std::uintptr_t page = ::sysconf(_SC_PAGESIZE);
  for (const ElfW(Phdr) & segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) != 0) continue;
    const std::uintptr_t start = object->dlpi_addr + segment.p_vaddr;
    static_cast<std::vector<Mapping>*>(mappings)->push_back({reinterpret_cast<void*>(start - start % page),
                                                             segment.p_memsz + start % page,
                                                             name.empty() || name.contains("/libc.so")});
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
  cgroups::File::for_writing("/proc/self/oom_score_adj").write("-1000");
}

Status lock_memory() {
  std::vector<Mapping> mappings;
  ::dl_iterate_phdr(add_read_only_mappings, &mappings);
  // What only start-up used, such as the libraries' symbol tables, must not be locked for ever.
  ::malloc_trim(0);
  for (const Mapping& mapping : mappings) ::madvise(mapping.start, mapping.size, MADV_DONTNEED);
  if (::mlockall(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT) != 0)
    return cgroups::errno_status("cannot lock memory (needs CAP_IPC_LOCK)");
  for (const Mapping& mapping : mappings) {
    if (mapping.for_guard) ::mlock(mapping.start, mapping.size);
  }
  return absl::OkStatus();
}

Status become_realtime(int priority) {
  fault_in_heap_and_stack();
  const sched_param parameters{.sched_priority = priority};
  if (::sched_setscheduler(0, SCHED_FIFO, &parameters) == 0) return absl::OkStatus();
  return cgroups::errno_status("cannot get real-time priority (needs CAP_SYS_NICE)");
}

}  // namespace plimsoll::daemon
