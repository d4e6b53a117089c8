#pragma once

#include <map>

#include "agent/daemon/base/recorder.h"
#include "agent/daemon/discovery/directory.h"

namespace plimsoll::daemon {

// Records the kernel's OOM kills in pods, which are what we failed to get ahead of.
class OomWatcher {
 public:
  OomWatcher(const Directory& directory, Recorder& recorder) : directory_(directory), recorder_(recorder) {}

  using OnKills = std::function<void(const PodEntry&, std::int64_t kills, bool at_own_limit)>;
  void start(OnKills on_kills);
  void poke() const { worker_.poke(); }
  void stop() { worker_.stop(); }

 private:
  struct Counts {
    std::int64_t kills = 0;
    std::int64_t limit_ooms = 0;
  };

  static std::optional<Counts> read_counts(const cgroups::File& events);
  Duration step();

  const Directory& directory_;
  Recorder& recorder_;
  OnKills on_kills_;
  cgroups::File parent_events_;
  std::optional<std::int64_t> kills_seen_;
  // By cgroup id.
  std::map<std::uint64_t, Counts> pods_;
  Worker worker_;
};

}  // namespace plimsoll::daemon
