#pragma once

#include <mutex>
#include <stop_token>

#include "agent/daemon/base/mode.h"
#include "agent/daemon/base/recorder.h"
#include "agent/daemon/discovery/directory.h"
#include "agent/daemon/resize/actuator.h"
#include "agent/daemon/resize/ledger.h"
#include "agent/daemon/resize/outcome.h"

namespace plimsoll::daemon {

struct ResizeParts {
  const Settings& settings;
  const Mode& mode;
  Directory& directory;
  RuntimeView& runtime_view;
  const cri::Client& runtime;
  // Null with a runtime alone.
  kube::Cluster* cluster;
  Ledger& ledger;
  PeakTracker& peaks;
  Recorder& recorder;
  // Ends waits when the daemon stops.
  std::stop_token stop;

  Actuator actuator(const EntryPointer& entry) const {
    return {runtime, peaks, directory.table()->parent.value_or(cgroups::PodsParent{}).driver, entry};
  }
  // For a pod with no kubelet: makes a new table from the resources that the runtime has for it now.
  Status reread(const PodEntry& entry) const;
};

// Carries out one stored intent: apply, verify, record, and wait for kubelet. What is refused on the way is
// rolled back if that is safe. The intent stays in the ledger unless the pod ends in agreement.
class Execution {
 public:
  // `updating` is the pod's lock of that name, held. It is let go once no update of ours can be in flight.
  // `server` is how the reading of `pod` went.
  Execution(const ResizeParts& parts, EntryPointer entry, Pod pod, ResizeIntent intent,
            std::unique_lock<std::mutex>& updating, Status server)
      : parts_(parts),
        entry_(std::move(entry)),
        pod_(std::move(pod)),
        intent_(std::move(intent)),
        updating_(updating),
        server_(std::move(server)) {}

  Outcome run();
  // The spec, as last read or recorded.
  const Pod& pod() const { return pod_; }

 private:
  Status apply_and_record();
  Status apply(const resize::Plan& plan);
  Status record(const ResourcesByContainer& target);
  Status await_agreement();
  Status check_agreement(const EntryPointer& entry) const;
  Status roll_back();
  Outcome finish(Outcome::End end, Status problem);
  Outcome leave_pending(Status problem);

  const ResizeParts& parts_;
  const EntryPointer entry_;

  Pod pod_;
  ResizeIntent intent_;
  std::unique_lock<std::mutex>& updating_;
  const Status server_;
  // A request to record was sent, and no answer came.
  bool maybe_recorded_ = false;
};

// What the API server's answer to `pods/resize` means for the user.
Status as_refusal(const Status& from_server);

}  // namespace plimsoll::daemon
