#include "agent/daemon/disk/leftovers.h"

#include <algorithm>

namespace plimsoll::daemon {

std::vector<cri::Container> dead_containers(std::span<const cri::Container> containers,
                                            std::span<const cri::Sandbox> sandboxes,
                                            const std::function<bool(const cri::Sandbox&)>& has_ended) {
  std::map<std::string, const cri::Sandbox*> by_id;
  for (const cri::Sandbox& sandbox : sandboxes) by_id[sandbox.id] = &sandbox;
  std::vector<cri::Container> newest_first(containers.begin(), containers.end());
  std::ranges::sort(newest_first, std::greater(), &cri::Container::created_at_nanoseconds);

  std::set<std::pair<std::string, std::string>> have_a_dead_one;
  std::vector<cri::Container> dead;
  for (cri::Container& container : newest_first) {
    if (!container.exited || !by_id.contains(container.sandbox_id)) continue;
    const cri::Sandbox& sandbox = *by_id.at(container.sandbox_id);
    const bool is_newest = have_a_dead_one.emplace(sandbox.pod_uid, container.name).second;
    if (!is_newest || has_ended(sandbox)) dead.push_back(std::move(container));
  }
  std::ranges::reverse(dead);
  return dead;
}

std::vector<cri::Image> unused_images(std::vector<cri::Image> images,
                                      std::span<const cri::Container> containers,
                                      std::set<std::string> kept) {
  for (const cri::Container& container : containers) kept.insert(container.image);
  const auto is_kept = [&kept](const std::string& name) { return kept.contains(name); };
  std::erase_if(images, [&](const cri::Image& image) {
    return image.pinned || is_kept(image.id) || std::ranges::any_of(image.names, is_kept);
  });
  std::ranges::sort(images, std::greater(), &cri::Image::size);
  return images;
}

}  // namespace plimsoll::daemon
