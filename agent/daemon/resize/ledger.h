#pragma once

#include <atomic>
#include <functional>
#include <mutex>

#include "agent/daemon/base/store.h"
#include "agent/threads/worker.h"

namespace plimsoll::daemon {

// Each pod's resize account, kept on disk. Reading never waits for the disk. A copy on the pod's cgroup sees
// a resize or a lift through a restart even if the disk is full, read-only or damaged.
class Ledger {
 public:
  // Empty for a pod that is gone.
  using CgroupOf = std::function<std::filesystem::path(const std::string& uid)>;

  // A dry run reads what is stored and leaves it alone.
  Ledger(const Store& store, bool dry_run, CgroupOf cgroup_of)
      : store_(store),
        dry_run_(dry_run),
        cgroup_of_(std::move(cgroup_of)),
        accounts_(store.load<ResizeAccounts>()) {}

  // Prefers the cgroup's copy, which is never the older. Call it for each pod before anything is resized.
  void recover(const std::string& uid);

  ResizeAccount account(const std::string& uid) const;
  // By pod UID.
  std::map<std::string, ResizeIntent> intents() const;

  // The change holds in memory even if it could not be stored.
  Status change(const std::string& uid, const std::function<void(ResizeAccount&)>& edit);
  void keep_only(const std::function<bool(const std::string& uid)>& exists);
  // Tries again, now and then, to store what could not be.
  void catch_up_disk(Time now);

 private:
  Status save();

  const Store& store_;
  const bool dry_run_;
  const CgroupOf cgroup_of_;
  Shared<ResizeAccounts> accounts_;
  std::mutex save_mutex_;
  std::atomic<Time> save_again_at_ = Time::max();
};

// The pod's histories, brought up to date unless a resize is under way.
resize::Histories histories_of(const ResizeAccount& account, const Pod& pod);

}  // namespace plimsoll::daemon
