#pragma once

#include <set>

#include "agent/daemon/base/recorder.h"
#include "agent/daemon/discovery/directory.h"
#include "agent/daemon/disk/storage_limits.h"
#include "agent/daemon/guard/pace.h"

namespace plimsoll::daemon {

// By the pod's cgroup id.
using Findings = std::map<std::uint64_t, PodFindings>;

// Does the measuring that may wait on a disk, when asked, with at most a fifth of a CPU. Pods take turns, so
// one with a million files holds up no other.
class Surveyor {
 public:
  struct Parts {
    const Directory& directory;
    Recorder& recorder;
    std::function<void()> on_findings;
    std::function<void(const EntryPointer&, const std::string& message)> on_excess;
  };

  explicit Surveyor(Parts parts) : parts_(std::move(parts)) {}

  void start();
  void stop() { worker_.stop(); }
  void poke() const { worker_.poke(); }

  // Walks each pod whose last walk began before `since`.
  void measure(Time since);
  // Samples growth for the next moments: every pod's logs, and the open files of `suspects`, or of all.
  void follow(std::optional<std::set<std::uint64_t>> suspects);

  std::shared_ptr<const Findings> findings() const { return findings_.get(); }

 private:
  struct Orders {
    Time walk_since;
    Time asked_to_walk_at;
    Time follow_until;
    std::optional<std::set<std::uint64_t>> suspects;
  };
  struct Subject {
    PodSurvey survey;
    StorageLimits limits;
    bool limits_read = false;
    bool problem_recorded = false;
  };

  Duration step();
  void read_limits(const Pod& pod, Subject& subject);
  // True if a walk ended.
  bool walk(const TablePointer& table, const PodEntry& entry, Subject& subject, Time since);

  const Parts parts_;
  Shared<Orders> orders_;
  Shared<std::shared_ptr<const Findings>> findings_{std::make_shared<Findings>()};
  std::map<std::uint64_t, Subject> subjects_;
  Time sampled_at_;
  Time published_at_;
  std::size_t next_turn_ = 0;
  DutyCycle duty_;
  Worker worker_;
};

}  // namespace plimsoll::daemon
