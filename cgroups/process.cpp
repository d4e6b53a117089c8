#include "cgroups/process.h"

#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <sstream>

#include "cgroups/counters.h"
#include "cgroups/hierarchy.h"

namespace plimsoll::cgroups {

Process::Process(pid_t pid) : pidfd_(static_cast<int>(::syscall(SYS_pidfd_open, pid, 0))) {}

std::optional<Process> Process::open_in(const Path& cgroup, pid_t pid) {
  Process process(pid);
  if (!process.pidfd_) return std::nullopt;
  // If the process outlives the check, then its PID was not reused during it.
  if (!std::ranges::contains(processes_in(cgroup), pid) || process.has_exited()) return std::nullopt;
  return process;
}

bool Process::signal(int number) const {
  return ::syscall(SYS_pidfd_send_signal, descriptor(), number, nullptr, 0) == 0;
}

bool Process::has_exited() const {
  pollfd exit{.fd = descriptor(), .events = POLLIN};
  return ::poll(&exit, 1, 0) > 0;
}

void Process::release_memory_of_killed(const Path& cgroup) {
  // The kernel refuses this for a process that is not dying, so a reused PID comes to no harm.
  for (const pid_t pid : processes_in(cgroup)) ::syscall(SYS_process_mrelease, Process(pid).descriptor(), 0);
}

std::vector<pid_t> processes_in(const Path& cgroup) {
  std::vector<pid_t> pids;
  for (std::vector<Path> pending{cgroup}; !pending.empty();) {
    const Path next = std::move(pending.back());
    pending.pop_back();
    std::istringstream lines(read_file(next / "cgroup.procs").value_or(""));
    for (pid_t pid = 0; lines >> pid;) pids.push_back(pid);
    std::ranges::move(child_cgroups(next), std::back_inserter(pending));
  }
  return pids;
}

std::optional<bool> is_populated(const File& events) {
  std::array<char, 128> buffer;
  const auto populated = find_counter(events.read(buffer).value_or(""), "populated");
  return populated ? std::optional(*populated != 0) : std::nullopt;
}

}  // namespace plimsoll::cgroups
