#pragma once

#include "agent/daemon/discovery/pod_table.h"
#include "agent/daemon/resize/peak_tracker.h"
#include "cgroups/limits.h"
#include "cri/client.h"

namespace plimsoll::daemon {

// Brings one pod's cgroups and the runtime to given resources. It goes by what the cgroups hold, so it can
// take up from any point at which it was interrupted.
class Actuator {
 public:
  Actuator(const cri::Client& runtime, PeakTracker& peaks, cgroups::Driver driver, EntryPointer entry)
      : runtime_(runtime), peaks_(peaks), driver_(driver), entry_(std::move(entry)) {}

  // `pod` is the spec, and `plan` what its containers had and are to have. Nothing is touched if a memory
  // limit would be unsafe from the start.
  Status apply(const Pod& pod, const resize::Plan& plan) const;

  // Raises memory limits to those of `target` without the runtime, which is slower and may be down. Under
  // systemd, this is what keeps a reload from undoing a lift.
  Status raise_memory(const Pod& pod, const ResourcesByContainer& target) const;

  // Whether the pod's cgroup, and those of the running containers in `target`, hold what they should.
  Status verify(const Pod& pod, const ResourcesByContainer& target) const;

  // What a running container's cgroup holds, if that is a limit.
  std::optional<Bytes> memory_limit(const std::string& container) const;

 private:
  Status check_container_shrinks(const ResourcesByContainer& target) const;
  Status check_pod_shrink(std::optional<Bytes> limit, const cgroups::Limits& present) const;
  Status set_pod(const Resources& total, const cgroups::Limits& present, bool only_up,
                 bool with_weight) const;
  Status set_container(const RunningContainer& container, const Resources& from, const Resources& to) const;
  Status make_room(const RunningContainer& container, Bytes step, Bytes target) const;

  const cri::Client& runtime_;
  PeakTracker& peaks_;
  const cgroups::Driver driver_;
  const EntryPointer entry_;
};

}  // namespace plimsoll::daemon
