#pragma once

// What the runtime keeps that no pod needs.

#include <functional>
#include <set>
#include <span>

#include "cri/client.h"

namespace plimsoll::daemon {

// Oldest first. The newest of each name stays while its pod may run again, because kubelet reads the restart
// count, and whether an init container has run, from it.
std::vector<cri::Container> dead_containers(std::span<const cri::Container> containers,
                                            std::span<const cri::Sandbox> sandboxes,
                                            const std::function<bool(const cri::Sandbox&)>& has_ended);

// Largest first, so that the fewest must be pulled again. `kept` has ids.
std::vector<cri::Image> unused_images(std::vector<cri::Image> images,
                                      std::span<const cri::Container> containers, std::set<std::string> kept);

}  // namespace plimsoll::daemon
