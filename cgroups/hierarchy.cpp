#include "cgroups/hierarchy.h"

#include <fmt/format.h>
#include <linux/magic.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>

namespace plimsoll::cgroups {
namespace {

// Kubelet's own name for a cgroup. systemd spells "pod1-2" as "kubepods-burstable-pod1_2.slice".
std::string kubelet_name(const Path& cgroup) {
  if (cgroup.extension() != ".slice") return cgroup.filename();
  std::string name = cgroup.stem();
  name.erase(0, name.rfind('-') + 1);
  std::ranges::replace(name, '_', '-');
  return name;
}

// Accepts "ID", "crio-ID" and "cri-containerd-ID.scope". CRI-O's monitor is not a container.
std::optional<std::string> container_id(const Path& cgroup) {
  constexpr std::size_t kIdLength = 64;
  const std::string name = cgroup.stem();
  std::string id = name.substr(name.rfind('-') + 1);
  const bool is_id = id.size() == kIdLength && id.find_first_not_of("0123456789abcdef") == std::string::npos;
  if (!is_id || name.starts_with("crio-conmon-")) return std::nullopt;
  return id;
}

}  // namespace

absl::Status require_unified(const Path& mount) {
  struct statfs filesystem{};
  if (::statfs(mount.c_str(), &filesystem) != 0 || filesystem.f_type != CGROUP2_SUPER_MAGIC) {
    return absl::FailedPreconditionError(
        fmt::format("Plimsoll needs cgroup v2, but {} is cgroup v1 or absent: boot with "
                    "systemd.unified_cgroup_hierarchy=1.",
                    mount.string()));
  }
  if (!read_file(mount / "cgroup.controllers").value_or("").contains("memory")) {
    return absl::FailedPreconditionError(
        "Plimsoll needs the cgroup v2 memory controller, which is off: boot with cgroup_enable=memory.");
  }
  // The root has no such file, so any other cgroup must tell.
  const auto lacks_kill = [](const Path& cgroup) {
    return !cgroup_id(cgroup / "cgroup.kill") && cgroup_id(cgroup);
  };
  if (std::ranges::any_of(child_cgroups(mount), lacks_kill)) {
    return absl::FailedPreconditionError(
        "Plimsoll needs cgroup.kill to end a whole pod: use Linux 5.14 or later.");
  }
  return absl::OkStatus();
}

std::optional<PodsParent> find_pods_parent(const Path& mount, const Path& cgroup_root) {
  Path plain = mount;
  Path sliced = mount;
  std::string prefix;
  for (const Path& level : (cgroup_root / "kubepods").relative_path()) {
    plain /= level;
    std::string name = kubelet_name(level);
    std::ranges::replace(name, '-', '_');
    sliced /= prefix + name + ".slice";
    prefix += name + "-";
  }
  if (cgroup_id(sliced)) return PodsParent{sliced, Driver::kSystemd};
  if (cgroup_id(plain)) return PodsParent{plain, Driver::kCgroupfs};
  return std::nullopt;
}

std::optional<std::uint64_t> cgroup_id(const Path& cgroup) {
  struct stat status{};
  if (::stat(cgroup.c_str(), &status) != 0) return std::nullopt;
  return status.st_ino;
}

std::vector<Path> child_cgroups(const Path& cgroup) {
  std::vector<Path> children;
  std::error_code vanished;
  for (std::filesystem::directory_iterator entry(cgroup, vanished), end; !vanished && entry != end;
       entry.increment(vanished)) {
    if (std::error_code ignored; entry->is_directory(ignored)) children.push_back(entry->path());
  }
  return children;
}

PodScanner::PodScanner() : changes_(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) {}

// Watching comes first, so that a child made meanwhile is either listed or announced.
std::vector<Path> PodScanner::watch_and_list(const Path& cgroup) {
  if (const auto id = cgroup_id(cgroup); id && !watches_.contains(*id)) {
    const int watch = ::inotify_add_watch(descriptor(), cgroup.c_str(), IN_CREATE | IN_DELETE | IN_ONLYDIR);
    if (watch >= 0) watches_[*id] = {watch, scans_};
  } else if (id) {
    watches_[*id].last_scan = scans_;
  }
  return child_cgroups(cgroup);
}

void PodScanner::scan_tier(const Path& directory, Tier tier, std::vector<PodCgroup>& pods) {
  for (const Path& child : watch_and_list(directory)) {
    const std::string name = kubelet_name(child);
    if (tier == Tier::kTop && (name == "burstable" || name == "besteffort")) {
      scan_tier(child, name == "burstable" ? Tier::kBurstable : Tier::kBestEffort, pods);
    } else if (const auto id = cgroup_id(child); id && name.starts_with("pod")) {
      PodCgroup& pod =
          pods.emplace_back(PodCgroup{.uid = name.substr(3), .tier = tier, .path = child, .id = *id});
      for (const Path& container : watch_and_list(child)) {
        if (auto found = container_id(container)) pod.containers.push_back({std::move(*found), container});
      }
    }
  }
}

std::vector<PodCgroup> PodScanner::scan(const Path& mount, const std::optional<PodsParent>& parent) {
  std::array<char, 4096> announcements;
  while (::read(descriptor(), announcements.data(), announcements.size()) > 0) {
  }
  ++scans_;
  std::vector<PodCgroup> pods;
  if (parent) {
    scan_tier(parent->path, Tier::kTop, pods);
  } else {
    watch_and_list(mount);
  }
  // Unlike other filesystems, cgroupfs keeps the watch of a directory that was removed.
  std::erase_if(watches_, [this](const auto& entry) {
    const bool stale = entry.second.last_scan != scans_;
    if (stale) ::inotify_rm_watch(descriptor(), entry.second.descriptor);
    return stale;
  });
  return pods;
}

}  // namespace plimsoll::cgroups
