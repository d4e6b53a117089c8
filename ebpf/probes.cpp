#include "ebpf/probes.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstring>

#include "ebpf/probes.skel.h"
#include "ebpf/records.h"

namespace plimsoll::ebpf {
namespace {

const std::int64_t kPageSize = ::sysconf(_SC_PAGESIZE);

// Which of the optional groups of probes to load. Each group works only as a whole.
using Selection = std::array<bool, 6>;

absl::StatusOr<plimsoll_bpf*> load_selection(const Selection& selection) {
  plimsoll_bpf* skeleton = plimsoll_bpf::open();
  if (skeleton == nullptr) return absl::ErrnoToStatus(errno, "cannot open the eBPF probes");
  skeleton->rodata->page_size = kPageSize;
  const auto& all = skeleton->progs;
  const std::array<std::vector<bpf_program*>, Selection().size()> groups{
      {{all.plim_reclaim},
       {all.plim_oom},
       {all.plim_exit},
       {all.plim_fork},
       {all.plim_dirty, all.plim_reserve, all.plim_reserved, all.plim_create, all.plim_delete,
        all.plim_truncate},
       {all.plim_direct}}};
  for (std::size_t i = 0; i < groups.size(); ++i) {
    for (bpf_program* program : groups[i]) bpf_program__set_autoload(program, selection[i]);
  }
  const char* failure = "the kernel did not load the eBPF probes (they need BTF, CAP_BPF and CAP_PERFMON)";
  int error = plimsoll_bpf::load(skeleton);
  if (error == 0) {
    failure = "the kernel did not attach the eBPF probes";
    error = plimsoll_bpf::attach(skeleton);
  }
  if (error == 0) return skeleton;
  plimsoll_bpf::destroy(skeleton);
  return absl::ErrnoToStatus(-error, failure);
}

absl::StatusOr<plimsoll_bpf*> load_what_works(const Selection& wanted) {
  if (auto all = load_selection(wanted); all.ok()) return all;
  Selection working{};
  for (std::size_t i = 0; i < working.size(); ++i) {
    if (!wanted[i]) continue;
    Selection alone{};
    alone[i] = true;
    const auto trial = load_selection(alone);
    working[i] = trial.ok();
    plimsoll_bpf::destroy(trial.value_or(nullptr));
  }
  return load_selection(working);
}

void set_flag(const plimsoll_bpf& skeleton, std::uint64_t cgroup_id, __u64 cgroup_record::* flag, bool value,
              __u64 mode) {
  const int map = bpf_map__fd(skeleton.maps.cgroups);
  cgroup_record record{};
  bpf_map_lookup_elem(map, &cgroup_id, &record);
  record.*flag = value ? 1 : 0;
  bpf_map_update_elem(map, &cgroup_id, &record, mode);
}

ring_buffer* map_ring(const bpf_map* ring) {
  return ring_buffer__new(bpf_map__fd(ring), [](void*, void*, std::size_t) { return 0; }, nullptr, nullptr);
}

void set_countdown(__s64& left, std::int64_t count) {
  std::atomic_ref(left).store(std::max<std::int64_t>(count, 1));
}

constexpr int kMinorBits = 20;
__u32 to_kernel(std::uint64_t device) { return major(device) << kMinorBits | minor(device); }
std::uint64_t from_kernel(__u32 device) { return makedev(device >> kMinorBits, device % (1U << kMinorBits)); }

std::uint64_t current_epoch() {
  return std::chrono::steady_clock::now().time_since_epoch().count() >> EPOCH_SHIFT;
}

template <class Visitor>
void for_each_activity(const plimsoll_bpf& skeleton, Visitor visit) {
  std::array<activity_key, 64> keys;
  std::array<activity_record, 64> records;
  __u32 position = 0;
  for (__u32* from = nullptr;; from = &position) {
    __u32 count = keys.size();
    const int error = bpf_map_lookup_batch(bpf_map__fd(skeleton.maps.activities), from, &position,
                                           keys.data(), records.data(), &count, nullptr);
    // ENOENT comes with the last batch.
    if (error != 0 && error != -ENOENT) return;
    for (__u32 i = 0; i < count; ++i) visit(keys[i], records[i]);
    if (error != 0) return;
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<Probes>> Probes::load(bool with_disks) {
  libbpf_set_print(nullptr);
  const auto skeleton = load_what_works({true, true, true, true, with_disks, with_disks});
  if (!skeleton.ok()) return skeleton.status();
  std::unique_ptr<Probes> probes(new Probes);
  probes->skeleton_ = *skeleton;
  probes->complete_ = probes->watches_reclaim() && probes->watches_oom_kills() && probes->watches_exits() &&
                      probes->watches_forks() &&
                      (!with_disks || (probes->watches_disks() && (*skeleton)->links.plim_direct != nullptr));
  probes->wakeups_ = map_ring((*skeleton)->maps.wakeups);
  probes->disk_wakeups_ = map_ring((*skeleton)->maps.disk_wakeups);
  if (probes->wakeups_ == nullptr || probes->disk_wakeups_ == nullptr)
    return absl::ErrnoToStatus(errno, "cannot map the probes' ring buffer");
  return probes;
}

Probes::~Probes() {
  ring_buffer__free(wakeups_);
  ring_buffer__free(disk_wakeups_);
  plimsoll_bpf::destroy(skeleton_);
}

bool Probes::watches_reclaim() const { return skeleton_->links.plim_reclaim != nullptr; }

bool Probes::watches_oom_kills() const { return skeleton_->links.plim_oom != nullptr; }

bool Probes::watches_exits() const { return skeleton_->links.plim_exit != nullptr; }

bool Probes::watches_forks() const { return skeleton_->links.plim_fork != nullptr; }

bool Probes::watches_disks() const { return skeleton_->links.plim_dirty != nullptr; }

int Probes::wakeup_descriptor() const { return bpf_map__fd(skeleton_->maps.wakeups); }

void Probes::consume_wakeups() { ring_buffer__consume(wakeups_); }

void Probes::wake_after_charges(std::int64_t bytes) {
  set_countdown(skeleton_->bss->pages_until_wakeup, bytes / kPageSize);
}

void Probes::wake_after_forks(std::int64_t forks) {
  set_countdown(skeleton_->bss->forks_until_wakeup, forks);
}

bool Probes::forks_have_fired() const {
  return std::atomic_ref(skeleton_->bss->forks_until_wakeup).load() <= 0;
}

int Probes::disk_wakeup_descriptor() const { return bpf_map__fd(skeleton_->maps.disk_wakeups); }

void Probes::consume_disk_wakeups() { ring_buffer__consume(disk_wakeups_); }

void Probes::watch_devices(std::span<const std::uint64_t> devices) {
  for (std::size_t i = 0; i < MOST_DEVICES; ++i)
    std::atomic_ref(skeleton_->bss->watched_devices[i]).store(i < devices.size() ? to_kernel(devices[i]) : 0);
}

void Probes::wake_after_writes(std::int64_t bytes, std::int64_t inodes) {
  set_countdown(skeleton_->bss->bytes_until_wakeup, bytes);
  set_countdown(skeleton_->bss->inodes_until_wakeup, inodes);
}

void Probes::wake_on_brake() { std::atomic_ref(skeleton_->bss->brakes_armed).store(1); }

void Probes::ignore_brakes() { std::atomic_ref(skeleton_->bss->brakes_armed).store(0); }

bool Probes::brake_has_fired() const { return std::atomic_ref(skeleton_->bss->brakes_armed).load() == 0; }

void Probes::track(std::uint64_t cgroup_id, bool braked) {
  set_flag(*skeleton_, cgroup_id, &cgroup_record::braked, braked, BPF_ANY);
}

void Probes::set_stopping(std::uint64_t cgroup_id, bool stopping) {
  set_flag(*skeleton_, cgroup_id, &cgroup_record::stopping, stopping, BPF_EXIST);
}

void Probes::untrack(std::uint64_t cgroup_id) {
  const int tracked = bpf_map__fd(skeleton_->maps.cgroups);
  bpf_map_delete_elem(tracked, &cgroup_id);
  // The map would make room by itself once full, but each reading of the disks walks all of it.
  std::vector<activity_key> dead;
  const std::uint64_t epoch = current_epoch();
  for_each_activity(*skeleton_, [&](const activity_key& key, const activity_record& record) {
    cgroup_record pod{};
    if (key.is_pod != 0 ? bpf_map_lookup_elem(tracked, &key.cgroup_id, &pod) == -ENOENT
                        : record.epoch + 1 < epoch)
      dead.push_back(key);
  });
  for (const activity_key& key : dead) bpf_map_delete_elem(bpf_map__fd(skeleton_->maps.activities), &key);
}

CgroupCounts Probes::counts(std::uint64_t cgroup_id) const {
  cgroup_record record{};
  if (bpf_map_lookup_elem(bpf_map__fd(skeleton_->maps.cgroups), &cgroup_id, &record) != 0) return {};
  CgroupCounts counts;
  if (watches_reclaim()) counts.reclaims = record.reclaims;
  if (watches_oom_kills()) counts.oom_kills = record.oom_kills;
  const activity_key key{.cgroup_id = cgroup_id, .is_pod = 1};
  activity_record forks{};
  bpf_map_lookup_elem(bpf_map__fd(skeleton_->maps.activities), &key, &forks);
  if (watches_forks()) counts.forks = forks.objects;
  return counts;
}

std::vector<DiskActivity> Probes::disk_activity() const {
  std::vector<DiskActivity> all;
  for_each_activity(*skeleton_, [&all](const activity_key& key, const activity_record& record) {
    if (key.is_pod != 0 && key.device != 0)
      all.push_back({key.cgroup_id, from_kernel(key.device), record.written, record.bytes, record.objects});
  });
  return all;
}

std::string Probes::busiest_outsider(std::uint64_t device, bool by_bytes) const {
  const std::uint64_t epoch = current_epoch();
  std::string command;
  std::int64_t most = 0;
  for_each_activity(*skeleton_, [&](const activity_key& key, const activity_record& record) {
    const std::int64_t added =
        by_bytes ? record.bytes - record.bytes_at_epoch : record.objects - record.objects_at_epoch;
    if (key.is_pod != 0 || key.device != to_kernel(device) || record.epoch + 1 < epoch || added <= most)
      return;
    most = added;
    command.assign(record.command, ::strnlen(record.command, sizeof record.command));
  });
  return command;
}

}  // namespace plimsoll::ebpf
