#pragma once

#include "agent/daemon/base/mode.h"
#include "agent/daemon/base/recorder.h"
#include "agent/daemon/discovery/cluster_view.h"
#include "agent/settings/settings.h"

namespace plimsoll::daemon {

// Keeps a condition and a taint on the node while a resource is short, and for the transition period after,
// so that replacements land elsewhere. It goes by what the node has, so it also clears up after a crash.
class PressureFlag {
 public:
  struct Parts {
    const Settings& settings;
    const Mode& mode;
    const ClusterView& view;
    // Null with a runtime alone.
    kube::Cluster* cluster;
    Recorder& recorder;
    // When it was last short; the clock's start if it never was.
    std::function<Time(Pressure)> last_shortage;
  };

  explicit PressureFlag(Parts parts) : parts_(std::move(parts)) {}

  void start();
  // Takes the flag down.
  void stop();
  void poke() const { worker_.poke(); }

 private:
  Duration step();
  Status show();

  const Parts parts_;
  bool started_ = false;
  kube::PressureMarks wanted_;
  Status problem_;
  Time retry_at_;
  Worker worker_;
};

}  // namespace plimsoll::daemon
