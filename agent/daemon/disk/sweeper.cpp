#include "agent/daemon/disk/sweeper.h"

#include <spdlog/spdlog.h>

#include <ranges>

#include "agent/daemon/discovery/sandbox_pod.h"
#include "agent/daemon/disk/disk_sensor.h"
#include "agent/daemon/disk/leftovers.h"
#include "agent/model/quantity.h"

namespace plimsoll::daemon {
namespace {

// As kubelet's imageMinimumGCAge: it may have been pulled for a container that is about to start.
constexpr Duration kYoungImage = 2min;
// What cannot be removed must not hold up an eviction for ever.
constexpr Duration kBetweenTries = 5min;
// A victim that has not ended by then is left to the next shortage.
constexpr Duration kLongestTeardown = 10min;

// With a runtime alone, a container may go on in its predecessor's log.
bool is_shared(const cgroups::Path& log, const std::string& container_id, const PodTable& table) {
  return std::ranges::any_of(table.pods, [&](const PodEntry& entry) {
    return std::ranges::any_of(entry.files, [&](const ContainerFiles& files) {
      return files.log == log && files.id != container_id;
    });
  });
}

}  // namespace

void Sweeper::start() {
  worker_.start("sweeper", [this] { return step(); });
}

void Sweeper::stop() {
  stopping_ = true;
  worker_.stop();
}

void Sweeper::restock(Duration age) {
  const Time taken_at = stock().taken_at;
  if ((taken_at == Time{} || Clock::now() - taken_at >= age) && !restock_wanted_.exchange(true))
    worker_.poke();
}

void Sweeper::sweep(Signal signal, Need need) {
  needs_.write([&](auto& needs) { needs[signal] = std::move(need); });
  worker_.poke();
}

void Sweeper::clear_after(const std::string& victim_uid) {
  victims_.write([&](auto& victims) { victims[victim_uid] = Clock::now(); });
  worker_.poke();
}

// Until kubelet has torn a pod down and said so, it would take a missing container for one to start.
bool Sweeper::has_ended(const cri::Sandbox& sandbox) const {
  if (sandbox.ready) return false;
  if (!made_by_kubelet(sandbox)) return true;
  const std::optional<Pod> pod = parts_.view.pod(sandbox.pod_uid);
  return pod && pod->finished && !parts_.directory.find(sandbox.pod_uid);
}

Result<Sweeper::Leftovers> Sweeper::find_leftovers() {
  const cri::Client& runtime = parts_.runtime;
  // Images before containers, so that none is listed without the container that was made from it.
  ASSIGN_OR_RETURN(std::vector<cri::Image> images, runtime.list_images());
  ASSIGN_OR_RETURN(const std::vector<cri::Container> containers, runtime.list_containers());
  ASSIGN_OR_RETURN(const std::vector<cri::Sandbox> sandboxes, runtime.list_sandboxes());
  ASSIGN_OR_RETURN(const std::string sandbox_image, runtime.sandbox_image());

  const Time now = Clock::now();
  std::set<std::string> kept{sandbox_image};
  const TablePointer table = parts_.directory.table();
  for (const PodEntry& entry : table->pods) {
    for (const ContainerFiles& files : entry.files)
      kept.insert(files.mounted_images.begin(), files.mounted_images.end());
  }
  std::map<std::string, Time> seen_at;
  for (const cri::Image& image : images) {
    seen_at[image.id] =
        image_seen_at_ ? image_seen_at_->try_emplace(image.id, now).first->second : now - kYoungImage;
    if (now - seen_at[image.id] < kYoungImage) kept.insert(image.id);
  }
  image_seen_at_ = std::move(seen_at);

  Leftovers found{
      dead_containers(containers, sandboxes, [this](const auto& sandbox) { return has_ended(sandbox); }),
      unused_images(std::move(images), containers, std::move(kept))};
  std::erase_if(tried_at_, [now](const auto& entry) { return now - entry.second >= kBetweenTries; });
  const auto was_tried = [this](const auto& item) { return tried_at_.contains(item.id); };
  std::erase_if(found.containers, was_tried);
  std::erase_if(found.images, was_tried);
  return found;
}

template <class Item>
int Sweeper::remove_until(const std::vector<Item>& items, const std::function<bool()>& done,
                          const std::function<Status(const Item&)>& remove) {
  int removed = 0;
  for (const Item& item : items) {
    if (done()) break;
    tried_at_[item.id] = Clock::now();
    const Status status = remove(item);
    removed_at_ = Clock::now();
    if (status.ok()) ++removed;
    if (!status.ok()) spdlog::warn("cannot remove {}: {}", item.id, message_of(status));
  }
  return removed;
}

Status Sweeper::remove_with_logs(const cri::Container& container) const {
  ASSIGN_OR_RETURN(const cri::ContainerDetails details, parts_.runtime.container_details(container.id));
  RETURN_IF_ERROR(parts_.runtime.remove_container(container.id));
  if (!is_shared(details.log_path, container.id, *parts_.directory.table()))
    cgroups::remove_log_files(details.log_path);
  return absl::OkStatus();
}

void Sweeper::relieve(Signal signal, const Need& need) {
  // A filesystem that cannot be read is not known to need anything.
  const auto available = [&] {
    const auto space = cgroups::space_at(need.directory);
    return space ? part_of(space->available, kind_of(signal)) : need.goal;
  };
  const auto done = [&] { return stopping_ || !parts_.mode.acting() || available() >= need.goal; };
  if (done()) return;
  const Quantity before = available();
  const int containers = remove_until<cri::Container>(find_leftovers().value_or(Leftovers{}).containers, done,
                                                      std::bind_front(&Sweeper::remove_with_logs, this));
  // Listed again, because those containers may have been an image's last.
  std::vector<std::string> names;
  if (need.holds_images && !done()) {
    remove_until<cri::Image>(find_leftovers().value_or(Leftovers{}).images, done,
                             [&](const cri::Image& image) {
                               Status status = parts_.runtime.remove_image(image.id);
                               if (status.ok())
                                 names.push_back(image.names.empty() ? image.id : image.names.front());
                               return status;
                             });
  }
  if (containers == 0 && names.empty()) return;
  parts_.recorder.record(
      kind::kReclaim, nullptr,
      fmt::format("Removed {} dead containers and {} unused images{}{}. {} went from {} to {}.", containers,
                  names.size(), names.empty() ? "" : ": ", fmt::join(names, ", "), name_of(signal),
                  approximately(before, kind_of(signal)), approximately(available(), kind_of(signal))));
}

// A prompt kill can leave the disk just clear of its line, and kubelet keeps a failed pod's last containers.
void Sweeper::clear_ended_victims() {
  const auto waiting = victims_.write([](auto& victims) {
    std::erase_if(victims, [](const auto& entry) { return Clock::now() - entry.second > kLongestTeardown; });
    return victims;
  });
  if (waiting.empty() || !parts_.mode.acting()) return;
  auto sandboxes = parts_.runtime.list_sandboxes();
  if (!sandboxes.ok()) return;
  std::erase_if(*sandboxes, [&](const cri::Sandbox& each) { return !waiting.contains(each.pod_uid); });
  std::set<std::string> settled(std::from_range, std::views::keys(waiting));
  std::erase_if(*sandboxes, [&](const cri::Sandbox& each) {
    if (has_ended(each)) return false;
    settled.erase(each.pod_uid);
    return true;
  });
  if (!sandboxes->empty()) {
    const auto containers = parts_.runtime.list_containers();
    if (!containers.ok()) return;
    const int removed = remove_until<cri::Container>(
        dead_containers(*containers, *sandboxes, [](const auto&) { return true; }),
        [this] { return stopping_.load(); }, std::bind_front(&Sweeper::remove_with_logs, this));
    if (removed > 0)
      parts_.recorder.record(kind::kReclaim, nullptr,
                             fmt::format("Removed {} dead containers of evicted pods.", removed));
  }
  victims_.write([&](auto& victims) {
    std::erase_if(victims, [&](const auto& entry) { return settled.contains(entry.first); });
  });
}

Duration Sweeper::step() {
  clear_ended_victims();
  const Duration rest = victims_.get().empty() ? Worker::kUntilPoked : 1s;
  const auto needs = needs_.write([](auto& waiting) { return std::exchange(waiting, {}); });
  if (needs.empty() && !restock_wanted_) return rest;
  for (const auto& [signal, need] : needs) relieve(signal, need);
  // A runtime that does not answer has nothing to give.
  const Leftovers left = find_leftovers().value_or(Leftovers{});
  stock_.write([&](Stock& stock) {
    stock = {Clock::now(), !left.containers.empty(), !left.images.empty(), removed_at_};
  });
  restock_wanted_ = false;
  parts_.on_stock();
  return rest;
}

}  // namespace plimsoll::daemon
