#include "ebpf/probes.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>

#include "ebpf/probes.skel.h"
#include "ebpf/records.h"

namespace plimsoll::ebpf {
namespace {

const std::int64_t kPageSize = ::sysconf(_SC_PAGESIZE);

// Which of the optional probes to load.
using Selection = std::array<bool, 3>;

absl::StatusOr<plimsoll_bpf*> load_selection(const Selection& selection) {
  plimsoll_bpf* skeleton = plimsoll_bpf::open();
  if (skeleton == nullptr) return absl::ErrnoToStatus(errno, "cannot open the eBPF probes");
  const std::array optional{skeleton->progs.plim_reclaim, skeleton->progs.plim_oom,
                            skeleton->progs.plim_exit};
  for (std::size_t i = 0; i < optional.size(); ++i) bpf_program__set_autoload(optional[i], selection[i]);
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

absl::StatusOr<plimsoll_bpf*> load_what_works() {
  if (auto all = load_selection({true, true, true}); all.ok()) return all;
  Selection working{};
  for (std::size_t i = 0; i < working.size(); ++i) {
    Selection alone{};
    alone[i] = true;
    const auto trial = load_selection(alone);
    working[i] = trial.ok();
    plimsoll_bpf::destroy(trial.value_or(nullptr));
  }
  return load_selection(working);
}

void set_flag(const plimsoll_bpf& skeleton, std::uint64_t cgroup_id, __u64 cgroup_record::*flag, bool value,
              __u64 mode) {
  const int map = bpf_map__fd(skeleton.maps.cgroups);
  cgroup_record record{};
  bpf_map_lookup_elem(map, &cgroup_id, &record);
  record.*flag = value ? 1 : 0;
  bpf_map_update_elem(map, &cgroup_id, &record, mode);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Probes>> Probes::load() {
  libbpf_set_print(nullptr);
  const auto skeleton = load_what_works();
  if (!skeleton.ok()) return skeleton.status();
  std::unique_ptr<Probes> probes(new Probes);
  probes->skeleton_ = *skeleton;
  probes->wakeups_ = ring_buffer__new(
      bpf_map__fd((*skeleton)->maps.wakeups), [](void*, void*, std::size_t) { return 0; }, nullptr, nullptr);
  if (probes->wakeups_ == nullptr) return absl::ErrnoToStatus(errno, "cannot map the probes' ring buffer");
  return probes;
}

Probes::~Probes() {
  ring_buffer__free(wakeups_);
  plimsoll_bpf::destroy(skeleton_);
}

bool Probes::watches_reclaim() const { return skeleton_->links.plim_reclaim != nullptr; }

bool Probes::watches_oom_kills() const { return skeleton_->links.plim_oom != nullptr; }

bool Probes::watches_exits() const { return skeleton_->links.plim_exit != nullptr; }

int Probes::wakeup_descriptor() const { return bpf_map__fd(skeleton_->maps.wakeups); }

void Probes::consume_wakeups() { ring_buffer__consume(wakeups_); }

void Probes::wake_after_charges(std::int64_t bytes) {
  std::atomic_ref(skeleton_->bss->pages_until_wakeup).store(std::max<std::int64_t>(bytes / kPageSize, 1));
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
  bpf_map_delete_elem(bpf_map__fd(skeleton_->maps.cgroups), &cgroup_id);
}

CgroupCounts Probes::counts(std::uint64_t cgroup_id) const {
  cgroup_record record{};
  if (bpf_map_lookup_elem(bpf_map__fd(skeleton_->maps.cgroups), &cgroup_id, &record) != 0) return {};
  CgroupCounts counts;
  if (watches_reclaim()) counts.reclaims = record.reclaims;
  if (watches_oom_kills()) counts.oom_kills = record.oom_kills;
  return counts;
}

}  // namespace plimsoll::ebpf
