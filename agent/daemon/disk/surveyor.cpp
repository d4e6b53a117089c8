#include "agent/daemon/disk/surveyor.h"

#include <algorithm>

namespace plimsoll::daemon {
namespace {

constexpr Duration kLimitInterval = 1s;
// With the rest that follows, this must leave time to sample growth.
constexpr Duration kLongestWalking = 40ms;

std::set<cgroups::Device> disks_of(const PodTable& table) {
  std::set<cgroups::Device> disks;
  for (const cgroups::Path& directory : table.directories.values) {
    if (const auto space = directory.empty() ? std::nullopt : cgroups::space_at(directory))
      disks.insert(space->device);
  }
  return disks;
}

}  // namespace

void Surveyor::start() {
  worker_.start("surveyor", [this] {
    const Time start = Clock::now();
    const Duration wait = step();
    std::this_thread::sleep_for(duty_.rest_after(start, Clock::now()));
    return wait;
  });
}

void Surveyor::measure(Time since) {
  const bool is_new = orders_.write([since](Orders& orders) {
    orders.asked_to_walk_at = Clock::now();
    return std::exchange(orders.walk_since, std::max(orders.walk_since, since)) < since;
  });
  if (is_new) poke();
}

void Surveyor::follow(std::optional<std::set<std::uint64_t>> suspects) {
  const bool was_idle = orders_.write([&suspects, now = Clock::now()](Orders& orders) {
    orders.suspects = std::move(suspects);
    return std::exchange(orders.follow_until, now + 2s) < now;
  });
  if (was_idle) poke();
}

void Surveyor::read_limits(const Pod& pod, Subject& subject) {
  // A sandbox's annotations never change, but its cgroup shows before they do.
  if (subject.limits_read || pod.owner != Owner::kRuntime || pod.annotations.empty()) return;
  subject.limits_read = true;
  const Result<StorageLimits> limits = storage_limits_of(pod);
  if (limits.ok()) subject.limits = *limits;
  if (!limits.ok())
    parts_.recorder.record(kind::kUnmeasured, &pod,
                           "Its limits are not enforced: " + message_of(limits.status()));
}

bool Surveyor::walk(const TablePointer& table, const PodEntry& entry, Subject& subject, Time since) {
  PodSurvey& survey = subject.survey;
  const Time now = Clock::now();
  const bool limited = !subject.limits.empty() && entry.protection == Protection::kNone;
  if (!survey.walking()) {
    const PodFindings& last = survey.findings();
    if (last.walk_began >= since && !(limited && now - last.walk_ended >= kLimitInterval)) return false;
    std::vector<std::string> volumes;
    volumes.reserve(subject.limits.volumes.size());
    for (const auto& [path, limit] : subject.limits.volumes) volumes.push_back(path);
    survey.begin_walk(entry, table->pod_directories, volumes, now);
  }
  if (!survey.walk_on(entry)) return false;
  const PodFindings& found = survey.findings();
  if (!found.problem.ok() && !std::exchange(subject.problem_recorded, true)) {
    parts_.recorder.record(kind::kUnmeasured, &entry.pod,
                           "Only what could be counted is held against it: " + message_of(found.problem));
  }
  if (const auto message = limited ? excess_over(subject.limits, found, disks_of(*table)) : std::nullopt)
    parts_.on_excess(share_entry(table, &entry), *message);
  return true;
}

Duration Surveyor::step() {
  const TablePointer table = parts_.directory.table();
  const Orders orders = orders_.get();
  const Time now = Clock::now();
  const bool following = now < orders.follow_until;
  const bool sampling = following && now - sampled_at_ >= eviction::kGrowthSpacing;
  if (sampling) sampled_at_ = now;
  // An old order must not have every later pod walked.
  const Time since = now - orders.asked_to_walk_at < 5s ? orders.walk_since : Time{};

  std::map<std::uint64_t, PodSurvey::Files> written;
  if (sampling) written = PodSurvey::files_being_written(*table, orders.suspects);
  std::map<std::uint64_t, Subject> subjects;
  bool changed = sampling || now - published_at_ >= 1s;
  Duration wait = Worker::kUntilPoked;
  for (const PodEntry& entry : table->pods) {
    subjects_.try_emplace(entry.cgroup_id);
    Subject& subject = subjects.insert(subjects_.extract(entry.cgroup_id)).position->second;
    read_limits(entry.pod, subject);
    if (sampling) subject.survey.sample(entry, std::move(written[entry.cgroup_id]), now);
    if (!subject.limits.empty()) wait = std::min(wait, kLimitInterval);
  }
  subjects_ = std::move(subjects);

  const Time deadline = Clock::now() + kLongestWalking;
  std::size_t turns_left = table->pods.size();
  for (; turns_left > 0 && Clock::now() < deadline; --turns_left) {
    const PodEntry& entry = table->pods[next_turn_++ % table->pods.size()];
    Subject& subject = subjects_.at(entry.cgroup_id);
    changed = walk(table, entry, subject, since) || changed;
    if (subject.survey.walking()) wait = 0s;
  }
  if (turns_left > 0) wait = 0s;
  if (changed) {
    published_at_ = now;
    auto findings = std::make_shared<Findings>();
    for (const auto& [id, subject] : subjects_) findings->emplace(id, subject.survey.findings());
    findings_.set(std::move(findings));
    parts_.on_findings();
  }
  return following ? std::min(wait, sampled_at_ + eviction::kGrowthSpacing - Clock::now()) : wait;
}

}  // namespace plimsoll::daemon
