#include "agent/daemon/discovery/runtime_view.h"

#include <spdlog/spdlog.h>

#include <set>

#include "agent/daemon/discovery/sandbox_pod.h"
#include "agent/model/text.h"

namespace plimsoll::daemon {

void RuntimeView::start(std::function<void()> on_change) {
  on_change_ = std::move(on_change);
  worker_.start("runtime", [this] { return step(); });
}

void RuntimeView::invalidate() {
  stale_ = true;
  worker_.poke();
}

Status RuntimeView::reread(const std::string& container_id) {
  ASSIGN_OR_RETURN(const cri::ContainerDetails details, runtime_.container_details(container_id));
  state_.write([&](std::shared_ptr<const RuntimeState>& state) {
    auto next = std::make_shared<RuntimeState>(*state);
    if (next->containers.contains(container_id))
      next->containers[container_id].details.resources = details.resources;
    state = std::move(next);
  });
  return absl::OkStatus();
}

Duration RuntimeView::step() {
  const std::optional<Result<std::string>> before = health();
  const bool was_up = before && before->ok();
  const bool listing = stale_.exchange(false) || !was_up;
  Result<std::string> now = listing && was_up ? *before : runtime_.version();
  if (now.ok() && listing) {
    if (const Status status = list(!was_up); !status.ok()) now = status;
  }
  health_.set(now);
  if (now.ok() && !was_up) spdlog::info("the runtime is {}", *now);
  if (!now.ok() && (was_up || !before))
    spdlog::warn("going on with the last known containers: {}", message_of(now.status()));
  if (listing && (now.ok() || !before)) on_change_();
  return now.ok() ? 15s : 1s;
}

int RuntimeView::stop_signal_of(const std::string& image) const {
  return parse_signal(runtime_.image_stop_signal(image).value_or("")).value_or(SIGTERM);
}

Status RuntimeView::list(bool reconnected) {
  ASSIGN_OR_RETURN(std::vector<cri::Sandbox> sandboxes, runtime_.list_sandboxes());
  ASSIGN_OR_RETURN(const std::vector<cri::Container> containers, runtime_.list_containers());
  auto next = std::make_shared<RuntimeState>();
  std::set<std::string> with_volume_limits;
  for (cri::Sandbox& sandbox : sandboxes) {
    if (sandbox.annotations.contains(annotation::kVolumeLimits)) with_volume_limits.insert(sandbox.id);
    std::erase_if(sandbox.annotations, [](const auto& entry) { return !is_read_annotation(entry.first); });
    cri::Sandbox& kept = next->sandboxes[sandbox.pod_uid];
    if (!kept.ready) kept = std::move(sandbox);
  }
  const auto known = state();
  next->filesystems = known->filesystems;
  if (reconnected || next->filesystems.images.empty())
    next->filesystems = runtime_.filesystems().value_or(known->filesystems);
  std::map<std::string, int> signal_by_image;
  for (const cri::Container& container : containers) {
    if (!container.running) continue;
    if (known->containers.contains(container.id)) {
      next->containers[container.id];
      continue;
    }
    auto details = runtime_.container_details(container.id);
    if (absl::IsNotFound(details.status())) continue;
    RETURN_IF_ERROR(details.status());
    if (!signal_by_image.contains(container.image))
      signal_by_image[container.image] = stop_signal_of(container.image);
    // Only limits on volumes need them, and they are large.
    if (!with_volume_limits.contains(container.sandbox_id)) details->mounts.clear();
    next->containers[container.id] = {container.name, *details, signal_by_image[container.image],
                                      cgroups::writable_layer_of(details->pid).value_or(cgroups::Layer{})};
  }
  state_.write([&next](std::shared_ptr<const RuntimeState>& state) {
    // Taken last, so that a `reread` during the listing is not lost.
    for (auto& [id, container] : next->containers) {
      if (state->containers.contains(id)) container = state->containers.at(id);
    }
    state = std::move(next);
  });
  return absl::OkStatus();
}

}  // namespace plimsoll::daemon
