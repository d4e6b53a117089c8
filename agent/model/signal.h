#pragma once

// What can run short on a node.

#include <array>
#include <optional>
#include <string_view>

namespace plimsoll {

enum class ResourceKind { kMemory, kDisk, kInodes, kPids };

// Kubelet's signals, and the PID limit of the pods' parent cgroup, which kubelet does not watch.
enum class Signal {
  kMemory,
  kAllocatableMemory,
  kNodeFs,
  kNodeFsInodes,
  kImageFs,
  kImageFsInodes,
  kContainerFs,
  kContainerFsInodes,
  kPids,
  kAllocatablePids,
};

// As the cluster is told of it.
enum class Pressure { kMemory, kDisk, kPid };
inline constexpr std::array kPressures = {Pressure::kMemory, Pressure::kDisk, Pressure::kPid};

struct SignalFacts {
  Signal signal;
  std::string_view name;
  ResourceKind kind;
  // The signal whose lines it follows: itself, unless it is about the pods' parent cgroup.
  Signal node_level;
};

inline constexpr auto kSignals = std::to_array<SignalFacts>({
    {Signal::kMemory, "memory.available", ResourceKind::kMemory, Signal::kMemory},
    {Signal::kAllocatableMemory, "allocatableMemory.available", ResourceKind::kMemory, Signal::kMemory},
    {Signal::kNodeFs, "nodefs.available", ResourceKind::kDisk, Signal::kNodeFs},
    {Signal::kNodeFsInodes, "nodefs.inodesFree", ResourceKind::kInodes, Signal::kNodeFsInodes},
    {Signal::kImageFs, "imagefs.available", ResourceKind::kDisk, Signal::kImageFs},
    {Signal::kImageFsInodes, "imagefs.inodesFree", ResourceKind::kInodes, Signal::kImageFsInodes},
    {Signal::kContainerFs, "containerfs.available", ResourceKind::kDisk, Signal::kContainerFs},
    {Signal::kContainerFsInodes, "containerfs.inodesFree", ResourceKind::kInodes, Signal::kContainerFsInodes},
    {Signal::kPids, "pid.available", ResourceKind::kPids, Signal::kPids},
    {Signal::kAllocatablePids, "allocatablePid.available", ResourceKind::kPids, Signal::kPids},
});

// One value for each member of an enumeration.
template <class Key, class Value, std::size_t Count>
struct EnumMap {
  std::array<Value, Count> values{};

  bool operator==(const EnumMap&) const = default;
  constexpr Value& operator[](Key key) { return values[static_cast<std::size_t>(key)]; }
  constexpr const Value& operator[](Key key) const { return values[static_cast<std::size_t>(key)]; }
};
template <class Value>
using PerSignal = EnumMap<Signal, Value, kSignals.size()>;
template <class Value>
using PerPressure = EnumMap<Pressure, Value, kPressures.size()>;

constexpr std::string_view name_of(Signal signal) { return kSignals[static_cast<std::size_t>(signal)].name; }
constexpr ResourceKind kind_of(Signal signal) { return kSignals[static_cast<std::size_t>(signal)].kind; }
constexpr Signal node_level_of(Signal signal) {
  return kSignals[static_cast<std::size_t>(signal)].node_level;
}

constexpr std::optional<Signal> signal_named(std::string_view name) {
  for (const SignalFacts& facts : kSignals) {
    if (facts.name == name) return facts.signal;
  }
  return std::nullopt;
}

constexpr bool is_storage(ResourceKind kind) {
  return kind == ResourceKind::kDisk || kind == ResourceKind::kInodes;
}

constexpr Pressure pressure_of(ResourceKind kind) {
  return is_storage(kind)              ? Pressure::kDisk
         : kind == ResourceKind::kPids ? Pressure::kPid
                                       : Pressure::kMemory;
}

// As in the names of kubelet's conditions.
constexpr std::string_view name_of(Pressure pressure) {
  return pressure == Pressure::kMemory ? "Memory" : pressure == Pressure::kDisk ? "Disk" : "PID";
}

}  // namespace plimsoll
