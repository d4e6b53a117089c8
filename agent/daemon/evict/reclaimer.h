#pragma once

#include <vector>

#include "agent/daemon/base/recorder.h"
#include "agent/daemon/discovery/directory.h"

namespace plimsoll::daemon {

// Does the freeing of memory that may block, so that the guard does not.
class Reclaimer {
 public:
  Reclaimer(const Directory& directory, Recorder& recorder) : directory_(directory), recorder_(recorder) {}

  void start();
  void stop();

  // Drops up to `amount` of the cache that kubelet counts as used. A later request replaces one that waits.
  void drop_cache(Bytes amount);
  // Frees the memory of a pod that has been killed.
  void reap(const cgroups::Path& cgroup);

 private:
  Duration drop_requested_cache();

  const Directory& directory_;
  Recorder& recorder_;
  Shared<Bytes> requested_;
  Shared<std::vector<cgroups::Path>> killed_;
  Bytes unrecorded_;
  std::optional<Time> recorded_at_;
  Worker cache_worker_;
  Worker reaper_;
};

}  // namespace plimsoll::daemon
