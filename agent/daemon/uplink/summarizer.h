#pragma once

#include "agent/daemon/discovery/directory.h"
#include "agent/daemon/uplink/uplink.h"
#include "agent/daemon/uplink/usage_meter.h"

namespace plimsoll::v1 {
class NodeUsage;
}

namespace plimsoll::daemon {

// Makes the summaries: one in each interval, and one at once after a kill or a rescue. With no aggregator it
// does nothing.
class Summarizer {
 public:
  struct Parts {
    const Settings& settings;
    const Directory& directory;
    Uplink& uplink;
    // Adds the node's mode and pressure.
    std::function<void(v1::NodeUsage&)> describe_node;
  };

  explicit Summarizer(Parts parts) : parts_(std::move(parts)) {}

  void start();
  void stop() { worker_.stop(); }
  // The table has changed.
  void poke() const;
  void note_kills(const PodEntry& entry, std::int64_t kills, bool at_limit);
  void note_rescue(const std::string& pod_uid, const std::string& container, Bytes limit);

 private:
  Duration step();
  void hurry();

  const Parts parts_;
  UsageMeter meter_;
  std::atomic<bool> has_shortage_ = false;
  Time summary_due_;
  Time last_hurried_;
  Worker worker_;
};

}  // namespace plimsoll::daemon
