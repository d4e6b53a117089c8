#pragma once

// Kubernetes objects, from JSON to our own values and back to patches. The parsers throw a JSON error for an
// object of the wrong shape.

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>

#include "agent/model/pod.h"
#include "agent/model/signal.h"

namespace plimsoll::kube {

// Our own node condition and taint.
struct PressureMark {
  bool condition = false;
  // Empty for no taint.
  std::string taint_effect;

  bool operator==(const PressureMark&) const = default;
};
using PressureMarks = PerPressure<PressureMark>;

struct Node {
  std::string uid;
  std::optional<Millicores> allocatable_cpu;
  std::optional<Bytes> allocatable_memory;
  PressureMarks marks;

  bool operator==(const Node&) const = default;
};

struct Event {
  // Both empty for an event about the node.
  std::string namespace_name;
  std::string pod_name;
  std::string uid;
  bool warning = false;
  std::string reason;
  std::string message;
  WallTime time = WallClock::now();
  // For an object that is no pod, `pod_name` is its name.
  std::string kind = "Pod";
  std::string api_version = "v1";
};

Pod parse_pod(const nlohmann::json& object);
Node parse_node(const nlohmann::json& object);

// Those of the object's annotations that are ours.
Annotations parse_annotations(const nlohmann::json& object);

// Each patch names the pod's UID, so that it fails on a later pod of the same name.
std::string resize_patch(const Pod& pod, const ResourcesByContainer& to);
std::string disruption_patch(const std::string& uid, const std::string& message, WallTime time);
std::string reprieve_patch(const std::string& uid);
std::string evicted_patch(const std::string& uid, const std::string& message, WallTime time);

std::string eviction_object(const Pod& pod, Duration grace);

// A node's taints are replaced as a whole, so this names the version of `node` that it was made from.
std::string taint_patch(const nlohmann::json& node, const PressureMarks& wanted);
std::string condition_patch(Pressure pressure, bool raised);

std::string event_object(const Event& event, const std::string& node_name);

}  // namespace plimsoll::kube
