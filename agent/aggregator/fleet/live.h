#pragma once

#include <algorithm>
#include <functional>
#include <memory>

#include "agent/api/fleet.pb.h"
#include "agent/model/units.h"

namespace plimsoll::aggregator {

// A node's latest usage. Its figures are as the daemon sent them.
struct Live {
  v1::LiveUsage usage;
  // By the aggregator's clocks.
  Time arrived;
  WallTime timestamp;

  const v1::LivePod* find(const std::string& namespace_name, const std::string& name) const {
    const auto found = std::find_if(usage.pods().begin(), usage.pods().end(), [&](const v1::LivePod& pod) {
      return pod.name() == name && pod.namespace_name() == namespace_name;
    });
    return found == usage.pods().end() ? nullptr : &*found;
  }
};

// As Fleet::live. Asking the node that the API server names means that no daemon speaks for another's pod.
using LiveOf = std::function<std::shared_ptr<const Live>(const std::string& node)>;

}  // namespace plimsoll::aggregator
