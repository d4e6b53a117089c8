#pragma once

#include <map>

#include "agent/daemon/resize/pipeline.h"
#include "agent/resize/cpu_relief.h"

namespace plimsoll::daemon {

// Watches the throttling of containers that have a CPU ceiling, and orders their limits up and down.
class CpuReliever {
 public:
  CpuReliever(const ResizeParts& parts, Pipeline& pipeline, Jobs& jobs)
      : parts_(parts), pipeline_(pipeline), jobs_(jobs) {}

  void start();
  void stop() { worker_.stop(); }
  void poke() const { worker_.poke(); }

 private:
  // One running container that has a ceiling, or a raised limit.
  struct Track {
    std::string pod_uid;
    std::string container;
    cgroups::File stat;
    // Of which only the limits are filled in.
    resize::CpuReading limits;
    std::optional<cgroups::CpuUsage> last;
    resize::CpuReliefState state;
    // Nothing is ordered before this. A running order keeps it in the future.
    std::shared_ptr<std::atomic<Time>> rest_until = std::make_shared<std::atomic<Time>>();
    bool complained = false;
  };

  Duration step();
  void choose_tracks(const PodTable& table);
  void sample(Track& track, Millicores node_idle, Duration interval, Time now);

  const ResizeParts& parts_;
  Pipeline& pipeline_;
  Jobs& jobs_;
  const cgroups::File node_stat_ = cgroups::File::for_reading("/proc/stat");
  std::weak_ptr<const PodTable> chosen_from_;
  // By container id.
  std::map<std::string, Track> tracks_;
  Time sampled_at_;
  std::optional<std::int64_t> idle_microseconds_;
  Worker worker_;
};

}  // namespace plimsoll::daemon
