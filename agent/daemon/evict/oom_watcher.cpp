#include "agent/daemon/evict/oom_watcher.h"

namespace plimsoll::daemon {

void OomWatcher::start(OnKills on_kills) {
  on_kills_ = std::move(on_kills);
  worker_.start("oom-kills", [this] { return step(); });
}

std::optional<OomWatcher::Counts> OomWatcher::read_counts(const cgroups::File& events) {
  std::array<char, 256> buffer;
  const std::string_view text = events.read(buffer).value_or("");
  const auto kills = cgroups::find_counter(text, "oom_kill");
  return kills ? std::optional(Counts{*kills, cgroups::find_counter(text, "oom").value_or(0)}) : std::nullopt;
}

// The parent's count covers every pod, so one read is enough while nothing happens.
Duration OomWatcher::step() {
  const TablePointer table = directory_.table();
  if (!parent_events_ && table->parent)
    parent_events_ = cgroups::File::for_reading(table->parent->path / "memory.events");
  const auto all = read_counts(parent_events_);
  if (!all) parent_events_ = {};
  if (!all || kills_seen_ == all->kills) return 1s;

  const std::optional<std::int64_t> before = std::exchange(kills_seen_, all->kills);
  std::int64_t unexplained = all->kills - before.value_or(all->kills);
  std::map<std::uint64_t, Counts> pods;
  for (const PodEntry& entry : table->pods) {
    const auto now = read_counts(cgroups::File::for_reading(entry.cgroup / "memory.events"));
    if (!now) continue;
    pods[entry.cgroup_id] = *now;
    const Counts earlier = pods_[entry.cgroup_id];
    if (!before || now->kills == earlier.kills) continue;
    unexplained -= now->kills - earlier.kills;
    const bool at_own_limit = now->limit_ooms > earlier.limit_ooms;
    on_kills_(entry, now->kills - earlier.kills, at_own_limit);
    const char* cause = at_own_limit ? "at a memory limit of its own" : "because the node ran out of memory";
    recorder_.record(
        kind::kKernelOomKill, &entry.pod,
        fmt::format("The kernel killed {} of its processes {}.", now->kills - earlier.kills, cause));
  }
  pods_ = std::move(pods);
  if (unexplained > 0)
    recorder_.record(
        kind::kKernelOomKill, nullptr,
        fmt::format("The kernel killed {} processes in pods that have since gone.", unexplained));
  return 1s;
}

}  // namespace plimsoll::daemon
