#pragma once

// What the daemon keeps across restarts: one small JSON file for each kind of state.

#include <algorithm>
#include <filesystem>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "agent/kube/objects.h"
#include "agent/model/pod.h"
#include "agent/model/result.h"
#include "agent/resize/history.h"
#include "agent/resize/plan.h"
#include "agent/resize/recommendation.h"

namespace plimsoll::daemon {

// So that a restart during an outage of the API server or the runtime is not blind.
struct KnownPods {
  static constexpr const char* kFile = "pods.json";
  std::map<std::string, Pod> by_uid;
  kube::Node node;
};

struct EvictionIntent {
  std::string namespace_name;
  std::string name;
  Owner owner = Owner::kKubelet;
  std::string message;
  WallTime time;
};

struct EvictionIntents {
  static constexpr const char* kFile = "evictions.json";
  std::map<std::string, EvictionIntent> by_uid;
  // Of every eviction that still counts towards the cap, so that a crash loop cannot get round it.
  std::vector<WallTime> recent;
};

struct SoftEvictions {
  static constexpr const char* kFile = "soft-evictions.json";
  // The soft lines have a cap of their own.
  std::vector<WallTime> recent;
};

// A rescue that was checked beforehand, so that the guard need ask nobody.
struct Admission {
  Allowance<Bytes> from;
  Bytes ceiling;
  // A quota applies, so the API server must agree before the limit rises.
  bool record_first = false;
  // If not empty, why there can be no rescue.
  std::string refusal;
  // What the answers before this one allowed. The guard may act on those until it hears of this one.
  Bytes earlier_ceiling;

  bool operator==(const Admission&) const = default;
  // How high the guard may have lifted the limit by itself.
  Bytes highest_lift() const {
    return std::max(earlier_ceiling, refusal.empty() && !record_first ? ceiling : Bytes{});
  }
};

// A resize that has begun. Carrying it out again is harmless.
struct ResizeIntent {
  resize::Cause cause = resize::Cause::kManual;
  resize::Plan plan;
  bool record_first = false;
  // The runtime has been told.
  bool applied = false;
  resize::Histories histories_before;
  // Why the last try did not finish: one of `resize::reason`, and all of it for people to read.
  std::string reason;
  std::string problem;

  bool operator==(const ResizeIntent&) const = default;
};

struct ResizeAccount {
  resize::Histories histories;
  std::map<std::string, Admission> admissions;
  std::optional<ResizeIntent> intent;
  // Of the newest spec that a resize has read or recorded.
  std::int64_t generation = 0;

  bool operator==(const ResizeAccount&) const = default;
};

struct ResizeAccounts {
  static constexpr const char* kFile = "resizes.json";
  std::map<std::string, ResizeAccount> by_uid;
};

// A size that the aggregator wants for a pod.
struct KeptTarget {
  std::uint64_t revision = 0;
  resize::Recommendation recommendation;
  bool allow_restart = false;
  // Empty until it has been tried.
  std::string outcome;
  std::string reason;
  std::string message;

  bool operator==(const KeptTarget&) const = default;
};

struct KeptTargets {
  static constexpr const char* kFile = "targets.json";
  std::map<std::string, KeptTarget> by_uid;

  bool operator==(const KeptTargets&) const = default;
};

struct Switches {
  static constexpr const char* kFile = "switches.json";
  // On this node, and by the aggregator.
  bool paused = false;
  bool fleet_paused = false;
};

// A pod's cgroup holds a copy of its ResizeAccount and of its EvictionIntent.
template <class State>
std::string encode_note(const State& state);
template <class State>
std::optional<State> decode_note(const std::string& text);

// Each kind of state has one owner, which does not save from two threads at once.
class Store {
 public:
  static constexpr int kFormatVersion = 1;

  explicit Store(std::filesystem::path directory) : directory_(std::move(directory)) {}

  // Empty if there is no file. A file that cannot be understood is logged and set aside, never overwritten.
  template <class State>
  State load() const;

  // Atomic, and on disk when it returns. Failures are logged too.
  template <class State>
  Status save(const State& state) const;

 private:
  std::filesystem::path directory_;
};

}  // namespace plimsoll::daemon
