#include "agent/daemon/disk/pod_survey.h"

namespace plimsoll::daemon {
namespace {

using cgroups::Device;
using cgroups::FileSize;

constexpr int kMostDescriptors = 8192;
constexpr int kEntriesInATurn = 1024;

// A file in a writable layer claims the overlay's device.
std::map<Device, Device> devices_behind_overlays(const PodEntry& entry) {
  std::map<Device, Device> behind;
  for (const ContainerFiles& files : entry.files) {
    const auto space =
        files.layer.directory.empty() ? std::nullopt : cgroups::space_at(files.layer.directory);
    if (space) behind.emplace(files.layer.overlay, space->device);
  }
  return behind;
}

}  // namespace

PodSurvey::Files PodSurvey::open_files(const PodEntry& entry, bool FileSize::* wanted) {
  const std::map<Device, Device> behind = devices_behind_overlays(entry);
  Files found;
  int budget = kMostDescriptors;
  for (const pid_t pid : cgroups::processes_in(entry.cgroup)) {
    if (budget <= 0) break;
    cgroups::for_each_open_file(pid, budget, [&](const FileSize& file) {
      if (!(file.*wanted)) return;
      FileSize& kept = found[{file.device, file.inode}] = file;
      if (behind.contains(file.device)) kept.device = behind.at(file.device);
    });
  }
  return found;
}

PodSurvey::Files PodSurvey::logs(const PodEntry& entry) {
  Files found;
  for (const ContainerFiles& files : entry.files) {
    for (const FileSize& file : cgroups::log_files(files.log)) found[{file.device, file.inode}] = file;
  }
  return found;
}

std::map<Device, Quantity> PodSurvey::Watched::growth(Files seen, Time now) {
  for (const auto& [id, file] : seen) {
    const auto before = files.find(id);
    totals[file.device].grown += {before == files.end() ? 0 : file.allocated - before->second.allocated};
  }
  files = std::move(seen);
  std::map<Device, Quantity> rates;
  for (auto& [device, total] : totals) {
    rates[device] = total.trend.sustained(now, total.grown);
    total.trend.add(now, total.grown);
  }
  return rates;
}

std::map<std::uint64_t, PodSurvey::Files> PodSurvey::files_being_written(
    const PodTable& table, const std::optional<std::set<std::uint64_t>>& suspects) {
  std::map<std::uint64_t, Files> by_pod;
  std::map<FileId, int> writers;
  for (const PodEntry& entry : table.pods) {
    if (suspects && !suspects->contains(entry.cgroup_id)) continue;
    const Files& files = by_pod[entry.cgroup_id] = open_files(entry, &FileSize::writable);
    for (const auto& [id, file] : files) ++writers[id];
  }
  for (auto& [cgroup_id, files] : by_pod)
    std::erase_if(files, [&writers](const auto& file) { return writers.at(file.first) > 1; });
  return by_pod;
}

void PodSurvey::sample(const PodEntry& entry, Files written, Time now) {
  // Others may have written to these files while nobody looked.
  if (now - findings_.sampled_at > 5s) open_files_ = logs_ = {};
  findings_.sampled_at = now;
  findings_.growth_per_second.clear();
  for (const auto& [device, rate] : logs_.growth(logs(entry), now))
    findings_.growth_per_second[device].logs = rate;
  for (const auto& [device, rate] : open_files_.growth(std::move(written), now))
    findings_.growth_per_second[device].open_files = rate;
}

void PodSurvey::begin_walk(const PodEntry& entry, const cgroups::Path& pod_directories,
                           const std::vector<std::string>& volumes, Time now) {
  next_ = PodFindings{.walk_began = now};
  if (!pod_directories.empty()) roots_.push_back({pod_directories / entry.pod.uid});
  for (const ContainerFiles& files : entry.files) {
    if (!files.layer.directory.empty()) roots_.push_back({files.layer.directory});
    for (const std::string& volume : volumes) {
      if (files.mounts.contains(volume) && next_->volumes.emplace(volume, Bytes{}).second)
        roots_.push_back({files.mounts.at(volume), volume});
    }
  }
}

bool PodSurvey::walk_on(const PodEntry& entry) {
  for (; !roots_.empty(); roots_.pop_back()) {
    if (!tree_) tree_.emplace(roots_.back().directory);
    if (tree_->advance(kEntriesInATurn)) {
      findings_.held_at_least = next_->held;
      if (roots_.back().volume.empty()) findings_.held_at_least[tree_->device()] += tree_->total();
      findings_.counted_at = Clock::now();
      return false;
    }
    if (const std::string& volume = roots_.back().volume; volume.empty()) {
      next_->held[tree_->device()] += tree_->total();
    } else {
      next_->volumes[volume] = {tree_->total().bytes};
    }
    next_->problem.Update(tree_->problem());
    tree_.reset();
  }
  finish_walk(entry);
  return true;
}

void PodSurvey::finish_walk(const PodEntry& entry) {
  PodFindings found = *std::exchange(next_, std::nullopt);
  for (const auto& files : {logs(entry), open_files(entry, &FileSize::deleted)}) {
    for (const auto& [id, file] : files) found.held[file.device] += {file.allocated, 1};
  }
  const Time now = found.walk_ended = Clock::now();
  for (const auto& [device, held] : found.held) {
    HeldTrends& trends = held_trends_[device];
    found.held_growth_per_second[device] = {trends.bytes.sustained(now, {held.bytes}).count,
                                            trends.inodes.sustained(now, {held.inodes}).count};
    trends.bytes.add(now, {held.bytes});
    trends.inodes.add(now, {held.inodes});
  }
  found.growth_per_second = std::move(findings_.growth_per_second);
  found.sampled_at = findings_.sampled_at;
  findings_ = std::move(found);
}

}  // namespace plimsoll::daemon
