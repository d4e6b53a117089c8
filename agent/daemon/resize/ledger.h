#pragma once

#include <atomic>
#include <functional>
#include <mutex>

#include "agent/daemon/base/store.h"
#include "agent/threads/worker.h"

namespace plimsoll::daemon {

// Each pod's resize account, kept on disk. Reading never waits for the disk.
class Ledger {
 public:
  // A dry run reads what is stored and leaves it alone.
  Ledger(const Store& store, bool dry_run)
      : store_(store), dry_run_(dry_run), accounts_(store.load<ResizeAccounts>()) {}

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
  Shared<ResizeAccounts> accounts_;
  std::mutex save_mutex_;
  std::atomic<Time> save_again_at_ = Time::max();
};

// The pod's histories, brought up to date unless a resize is under way.
resize::Histories histories_of(const ResizeAccount& account, const Pod& pod);

}  // namespace plimsoll::daemon
