// In place of all in cgroups/ that would reach a file or a process, and of the state directory.

#include <unistd.h>

#include <array>

#include "agent/serving/process.h"
#include "cgroups/filesystem.h"
#include "cgroups/limits.h"
#include "cgroups/note.h"
#include "cgroups/process.h"
#include "tests/simulation/daemon/oracle.h"
#include "tests/simulation/daemon/threads.h"

namespace plimsoll {
namespace {

using namespace simulation;
using cgroups::kUnlimited;
using cgroups::Path;

struct OpenFile {
  std::shared_ptr<Cgroup> cgroup;
  std::string name;
};

// By numbers that no real descriptor has. The few real ones, of epoll, lie below.
constexpr int kFirstDescriptor = 1 << 29;
std::map<int, OpenFile> open_files;

std::shared_ptr<Cgroup> cgroup_at(const std::string& path) {
  const auto found = node().cgroups.find(path);
  return found == node().cgroups.end() ? nullptr : found->second;
}

const OpenFile* file_of(int descriptor) {
  const auto found = open_files.find(descriptor);
  return found == open_files.end() || found->second.cgroup->removed ? nullptr : &found->second;
}

std::string as_limit(std::int64_t limit) { return limit == kUnlimited ? "max" : std::to_string(limit); }

std::optional<std::string> content_of(const Cgroup& cgroup, std::string_view name) {
  if (name == "memory.current") return std::to_string(cgroup.held);
  if (name == "memory.max") return as_limit(cgroup.memory_max);
  if (name == "memory.high") return as_limit(cgroup.memory_high);
  if (name == "memory.events") return fmt::format("high {}\n", cgroup.times_braked);
  if (name == "memory.stat")
    return "shmem 0\ninactive_file 0\nactive_file 0\nslab_reclaimable 0\nworkingset_refault_file 0\n";
  if (name == "meminfo") {
    const std::int64_t available = (node().available() + 1023) / 1024;
    return fmt::format(
        "MemTotal: {}\nMemAvailable: {}\nAnonPages: {}\nShmem: 0\nActive(file): 0\nSUnreclaim: 0\n"
        "KernelStack: 0\nPageTables: 0\n",
        kMemory / 1024, available, kMemory / 1024 - available);
  }
  if (name == "cgroup.events" && cgroup.pod != nullptr)
    return cgroup.pod->runs() ? "populated 1\n" : "populated 0\n";
  if (name == "cpu.max") return fmt::format("{} {}", as_limit(cgroup.cpu_quota), kCpuPeriod);
  if (name == "cpu.stat") {
    return fmt::format("usage_usec {}\nnr_periods {}\nnr_throttled {}\n", cgroup.cpu_microseconds,
                       cgroup.periods, cgroup.throttled_periods);
  }
  if (name == "stat") return fmt::format("cpu  0 0 0 {} 0\n", node().idle_microseconds / 10'000);
  return std::nullopt;
}

void set_memory_limit(Cgroup& cgroup, std::int64_t limit) {
  trace(fmt::format("memory.max of {} becomes {}", cgroup.path, limit));
  oracle::judge_memory_limit(cgroup, limit);
  cgroup.memory_max = limit / 4096 * 4096;
}

}  // namespace

Status replace_file(const Path& path, const std::string& text) {
  maybe_crash();
  const std::string name = path.filename();
  if (Clock::now() < node().faults.disk_full && node().stored[name] != text)
    return absl::ResourceExhaustedError("the disk is full");
  node().stored[name] = text;
  maybe_crash();
  return absl::OkStatus();
}

namespace cgroups {

File::~File() {
  if (descriptor_ >= 0 && descriptor_ < kFirstDescriptor) ::close(descriptor_);
  open_files.erase(descriptor_);
}

File File::for_reading(const Path& path) {
  const std::shared_ptr<Cgroup> cgroup = cgroup_at(path.parent_path());
  if (!cgroup) return {};
  const int descriptor = open_files.empty() ? kFirstDescriptor : open_files.rbegin()->first + 1;
  open_files[descriptor] = {cgroup, path.filename()};
  return File(descriptor);
}

File File::for_writing(const Path& path) { return for_reading(path); }
File File::for_both(const Path& path) { return for_reading(path); }

std::optional<std::string_view> File::read(std::span<char> buffer) const {
  const OpenFile* file = file_of(descriptor_);
  const auto text = file != nullptr ? content_of(*file->cgroup, file->name) : std::nullopt;
  if (!text) return std::nullopt;
  return std::string_view(buffer.data(), text->copy(buffer.data(), buffer.size()));
}

std::optional<std::string_view> File::read_to_end(std::span<char> buffer) const { return read(buffer); }

std::optional<std::int64_t> File::read_number() const {
  std::array<char, 32> buffer;
  return parse_number(read(buffer).value_or(""));
}

bool File::write_number(std::int64_t number) const { return write(as_limit(number)); }

bool File::write(std::string_view text) const {
  const OpenFile* file = file_of(descriptor_);
  if (file == nullptr) return false;
  Cgroup& cgroup = *file->cgroup;
  if (file->name == "memory.max") {
    set_memory_limit(cgroup, parse_number(text).value());
  } else if (file->name == "memory.high") {
    cgroup.memory_high = parse_number(text).value();
  } else if (file->name == "cgroup.kill") {
    trace("killed " + cgroup.path);
    oracle::judge_kill(*cgroup.pod);
    node().end_processes(*cgroup.pod);
  } else {
    return false;
  }
  maybe_crash();
  return true;
}

absl::StatusOr<std::string> read_file(const Path& path, std::size_t /*max_bytes*/) {
  if (const std::shared_ptr<Cgroup> cgroup = cgroup_at(path.parent_path())) {
    if (const auto text = content_of(*cgroup, path.filename().string())) return *text;
  }
  const auto file = node().stored.find(path.filename());
  if (file == node().stored.end() || file->second.empty()) return absl::NotFoundError("no such file");
  return file->second;
}

absl::Status write_limits(const Path& cgroup, Driver /*driver*/, const LimitsUpdate& update) {
  const std::shared_ptr<Cgroup> found = cgroup_at(cgroup);
  if (!found) return absl::InternalError("no such cgroup");
  if (update.memory_bytes) set_memory_limit(*found, *update.memory_bytes);
  found->cpu_quota = update.cpu_quota_microseconds.value_or(found->cpu_quota);
  maybe_crash();
  return absl::OkStatus();
}

std::optional<std::string> read_note(const Path& cgroup, const char* name) {
  const std::shared_ptr<Cgroup> found = cgroup_at(cgroup);
  return found && found->notes.contains(name) ? std::optional(found->notes.at(name)) : std::nullopt;
}

bool write_note(const Path& cgroup, const char* name, std::string_view text) {
  const std::shared_ptr<Cgroup> found = cgroup_at(cgroup);
  if (found) found->notes[name] = text;
  errno = ENOENT;
  return found != nullptr;
}

void remove_note(const Path& cgroup, const char* name) {
  if (const std::shared_ptr<Cgroup> found = cgroup_at(cgroup)) found->notes.erase(name);
}

std::optional<std::uint64_t> cgroup_id(const Path& cgroup) {
  const std::shared_ptr<Cgroup> found = cgroup_at(cgroup);
  return found ? std::optional(found->id) : std::nullopt;
}

std::optional<PodsParent> find_pods_parent(const Path& /*mount*/, const Path& /*cgroup_root*/) {
  return PodsParent{kPodsParent};
}

PodScanner::PodScanner() = default;

std::vector<PodCgroup> PodScanner::scan(const Path& /*mount*/, const std::optional<PodsParent>& /*parent*/) {
  std::vector<PodCgroup> found;
  for (const SimulatedPod& pod : node().pods) {
    if (!pod.cgroup) continue;
    found.push_back({.uid = pod.object.uid, .path = pod.cgroup->path, .id = pod.cgroup->id});
    for (const SimulatedContainer& container : pod.containers)
      if (container.cgroup) found.back().containers.push_back({container.id, container.cgroup->path});
  }
  return found;
}

// With no process to signal, every victim is killed outright.
std::optional<Process> Process::open_in(const Path& /*cgroup*/, pid_t /*pid*/) { return std::nullopt; }
std::vector<pid_t> processes_in(const Path& /*cgroup*/) { return {}; }
std::optional<Layer> writable_layer_of(pid_t /*pid*/) { return std::nullopt; }

}  // namespace cgroups
}  // namespace plimsoll
