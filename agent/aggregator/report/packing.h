#pragma once

// Which nodes could be emptied onto the others, by requests alone. Pure, and wary: see docs/autoscaling.md.

#include <span>
#include <vector>

#include "agent/model/units.h"

namespace plimsoll::aggregator::report {

struct Load {
  Millicores cpu;
  Bytes memory;
  int pods = 0;

  auto operator<=>(const Load&) const = default;
  Load operator+(const Load& more) const { return {cpu + more.cpu, memory + more.memory, pods + more.pods}; }
  Load operator-(const Load& less) const { return {cpu - less.cpu, memory - less.memory, pods - less.pods}; }
};

struct Hold {
  Millicores cpu_capacity;
  Bytes memory_capacity;
  // DaemonSets' pods, which take room while the node stays and go with it.
  Load daemons;
  std::vector<Load> movable;
  // It has a pod with no controller, as a control plane's nodes do. It neither gives pods nor takes them.
  bool set_apart = false;

  Load total() const;
};

// By hold. Pods move whole, and only between nodes of about one size.
std::vector<bool> find_spare_nodes(std::span<const Hold> holds);

}  // namespace plimsoll::aggregator::report
