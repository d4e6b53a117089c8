#pragma once

#include <map>
#include <vector>

#include "agent/daemon/guard/guard_thread.h"
#include "agent/daemon/resize/pipeline.h"

namespace plimsoll::daemon {

struct BrakeState {
  std::string pod;
  std::string container;
  // "armed", "lifted" or "released".
  std::string_view state;
  Bytes limit;
  Bytes brake;
  Bytes ceiling;
  std::string detail;
};

// Keeps a brake on each container that could be rescued, and on no other. It also sees that every lift and
// every interrupted resize gets to the pipeline.
class BrakeKeeper {
 public:
  struct Parts {
    const Mode& mode;
    const Directory& directory;
    Ledger& ledger;
    Pipeline& pipeline;
    Jobs& jobs;
    GuardThread& guard;
    const Warden& warden;
    Recorder& recorder;
    // Null where none are loaded.
    ebpf::Probes* probes;
  };

  explicit BrakeKeeper(const Parts& parts) : parts_(parts) {}

  void start();
  // Releases every brake.
  void stop();
  void poke() const { worker_.poke(); }

  void note(const report::Braked& braked);
  std::vector<BrakeState> states() const { return states_.get(); }

 private:
  // One running container that has opted in.
  struct Slot {
    cgroups::Path cgroup;
    std::uint64_t cgroup_id = 0;
    std::shared_ptr<BrakeHandle> handle;
    // As the cgroup last showed it.
    Bytes limit;
    bool braked = false;
    // After a refusal, the container is left in peace for a while.
    Time rest_until;
    std::string complaint;
  };

  // What should be so for one container.
  struct Wanted {
    Brake brake;
    // Empty if the brake should be on.
    std::string obstacle;
    // The obstacle is the pod's annotation, so its owner is told.
    bool owner_must_mend = false;
  };

  Duration step();
  void settle_if_due(const PodEntry& entry, const ResizeAccount& account, Time now);
  Wanted judge(const PodEntry& entry, const Container& container, const ResizeAccount& account, Time now);
  void readmit_if_due(const PodEntry& entry, const std::string& container, Bytes ceiling, bool stale,
                      Time now);
  // Returns the obstacle that stands, if any.
  std::string enforce(Slot& slot, const Wanted& wanted, Time now) const;
  void release(Slot& slot) const;
  void lift_through_pipeline(const Brake& brake, Bytes limit);

  const Parts parts_;
  // By container id.
  std::map<std::string, Slot> slots_;
  BrakesPointer published_ = std::make_shared<BrakeTable>();
  // By job key.
  std::map<std::string, Time> last_started_;
  Shared<std::vector<BrakeState>> states_;
  Worker worker_;
};

}  // namespace plimsoll::daemon
