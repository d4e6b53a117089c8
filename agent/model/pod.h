#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "agent/model/resources.h"
#include "agent/model/units.h"

namespace plimsoll {

// The journal stores these numbers.
enum class Qos { kBestEffort, kBurstable, kGuaranteed };

enum class Role { kMain, kSidecar, kInit };

// Who runs the pod, and so who must be told about it.
enum class Owner { kKubelet, kRuntime };

namespace annotation {
inline constexpr std::string_view kPrefix = "plimsoll.io/";
inline constexpr const char* kPriority = "plimsoll.io/priority";
inline constexpr const char* kMemoryRequest = "plimsoll.io/memory-request";
inline constexpr const char* kRescueCeiling = "plimsoll.io/rescue-ceiling";
inline constexpr const char* kCpuCeiling = "plimsoll.io/cpu-ceiling";
inline constexpr const char* kShrinkMemoryLimit = "plimsoll.io/shrink-memory-limit";
inline constexpr const char* kStorageLimit = "plimsoll.io/ephemeral-storage-limit";
inline constexpr const char* kVolumeLimits = "plimsoll.io/volume-size-limits";
inline constexpr const char* kEvicted = "plimsoll.io/evicted";
}  // namespace annotation

// Only those with our prefix.
using Annotations = std::map<std::string, std::string>;

struct Container {
  std::string name;
  Role role = Role::kMain;
  Resources resources;
  // What kubelet says that the running container has.
  std::optional<Resources> reported;
  bool restarts_for_cpu = false;
  bool restarts_for_memory = false;
  // From the pod's spec, which outranks the image's.
  std::optional<int> stop_signal;

  bool operator==(const Container&) const = default;
};

// How far kubelet has got with the latest resize.
struct ResizeProgress {
  enum class Stage { kSettled, kInProgress, kDeferred, kInfeasible };
  Stage stage = Stage::kSettled;
  std::string message;

  bool operator==(const ResizeProgress&) const = default;
};

struct Pod {
  std::string uid;
  std::string namespace_name;
  std::string name;
  // Its controller, as KIND/NAME, with a Deployment in place of its ReplicaSet. Empty for a bare pod.
  std::string workload;
  Owner owner = Owner::kKubelet;
  Qos qos = Qos::kBestEffort;
  std::optional<std::int32_t> priority;
  bool is_static = false;
  bool restarts_always = true;
  Annotations annotations;
  // Init containers and sidecars come first, in their order.
  std::vector<Container> containers;
  Resources pod_level;
  Millicores cpu_overhead;
  Bytes memory_overhead;
  // Of ephemeral storage, for the whole pod.
  Bytes storage_request;

  Duration grace_period{};
  // Until then, an autoscaler's annotation forbids a voluntary disruption.
  WallTime opted_out_until;

  std::optional<WallTime> deletion_due;
  // Kubelet's message, if kubelet has evicted it.
  std::string evicted_by_kubelet;
  std::int64_t generation = 0;
  bool finished = false;
  bool marked_evicted = false;
  // It has the DisruptionTarget condition, and from us.
  bool marked_disrupted = false;
  ResizeProgress resize;

  bool operator==(const Pod&) const = default;
  std::string full_name() const { return namespace_name + "/" + name; }
  const Container* find(std::string_view container_name) const;
  std::optional<std::string> annotated(const char* key) const;
  // The same pod, with whatever `changes` sets.
  Pod with(const ResourcesByContainer& changes) const;
};

std::string_view name_of(Qos qos);

// The class that Kubernetes derives from the pod's resources.
Qos derive_qos(const Pod& pod);

// The whole pod's requests and limits, as the scheduler and kubelet count them. Both requests are always
// set. A limit is unset if any container lacks it.
Resources total_resources(const Pod& pod);

}  // namespace plimsoll
