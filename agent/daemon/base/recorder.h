#pragma once

#include <deque>
#include <map>
#include <string>
#include <string_view>

#include "agent/journal/file.h"
#include "agent/kube/cluster.h"
#include "agent/threads/worker.h"

namespace plimsoll::v1 {
class Inputs;
}

namespace plimsoll::daemon {

// A kind of decision, and the Kubernetes Event that goes with it, if any.
struct Kind {
  std::string_view name;
  std::string_view event_reason;
  bool warning = false;
};

namespace kind {
inline constexpr Kind kEvict{"evict", "Evicted", true};
inline constexpr Kind kWouldEvict{"would-evict", "", true};
inline constexpr Kind kEvictionAbandoned{"abandoned", "EvictionAbandoned", true};
inline constexpr Kind kEvictionRefused{"evict-refused", ""};
inline constexpr Kind kKernelOomKill{"missed-oom-kill", "", true};
inline constexpr Kind kKubeletEviction{"missed-eviction", "", true};
inline constexpr Kind kPressure{"pressure", "EvictionThresholdMet", true};
inline constexpr Kind kPressureOver{"pressure-over", "PressureOver"};
inline constexpr Kind kNoCure{"no-cure", "EvictionCannotHelp", true};
inline constexpr Kind kCapped{"capped", "EvictionCapReached", true};
inline constexpr Kind kReclaim{"reclaim", ""};
inline constexpr Kind kUnmeasured{"unmeasured", "", true};
inline constexpr Kind kReloadRefused{"reload-refused", "ReloadRefused", true};
inline constexpr Kind kResize{"resize", "Resized"};
inline constexpr Kind kWouldResize{"would-resize", ""};
inline constexpr Kind kResizeRefused{"resize-refused", "ResizeRefused", true};
inline constexpr Kind kResizePending{"resize-pending", "ResizePending", true};
inline constexpr Kind kRescue{"rescue", "Rescued"};
inline constexpr Kind kRescueRefused{"rescue-refused", "RescueRefused", true};
inline constexpr Kind kCpuRelief{"cpu-relief", "CpuRelief"};
}  // namespace kind

struct Record {
  WallTime time;
  std::string_view kind;
  std::string pod;
  std::string message;
};

// Where every decision goes: the log, the journal, `plimsoll status`, the counters and the cluster's Events.
class Recorder {
 public:
  // With no cluster there are no Events.
  Recorder(const cgroups::Path& state_dir, kube::Cluster* cluster, std::function<std::string()> node_uid);
  ~Recorder();

  // With no pod, the record is about the node. It never waits for the disk or the API server.
  void record(const Kind& kind, const Pod* pod, const std::string& message, WallTime time = WallClock::now(),
              const v1::Inputs* inputs = nullptr);
  // Only the Event. One with the same time is stored once, however often it is sent.
  void announce(const Kind& kind, const Pod* pod, const std::string& message, WallTime time);

  // The latest, oldest first.
  std::deque<Record> recent() const { return recent_.get(); }
  std::uint64_t count(const Kind& kind) const;

  const journal::File& journal() const { return journal_; }
  // How the latest write to it went.
  Status journal_health() const { return journal_health_.get(); }

 private:
  Duration post_events();
  Duration write_journal();

  journal::File journal_;
  Shared<Status> journal_health_;
  Shared<std::deque<std::string>> unwritten_;

  kube::Cluster* const cluster_;
  const std::function<std::string()> node_uid_;
  Shared<std::deque<Record>> recent_;
  Shared<std::map<std::string_view, std::uint64_t>> counts_;
  Shared<std::deque<kube::Event>> unsent_;
  int refusals_in_a_row_ = 0;
  Worker poster_;
  Worker writer_;
};

}  // namespace plimsoll::daemon
