#include "agent/daemon/resize/ledger.h"

#include "cgroups/note.h"

namespace plimsoll::daemon {
namespace {

constexpr const char* kNote = "user.plimsoll.resizes";

}  // namespace

void Ledger::recover(const std::string& uid) {
  const auto copy = decode_note<ResizeAccount>(cgroups::read_note(cgroup_of_(uid), kNote).value_or(""));
  if (!copy || *copy == account(uid)) return;
  accounts_.write([&](ResizeAccounts& all) { all.by_uid[uid] = *copy; });
  save_again_at_ = Clock::now();
}

ResizeAccount Ledger::account(const std::string& uid) const {
  return accounts_.read([&uid](const ResizeAccounts& all) {
    return all.by_uid.contains(uid) ? all.by_uid.at(uid) : ResizeAccount{};
  });
}

std::map<std::string, ResizeIntent> Ledger::intents() const {
  return accounts_.read([](const ResizeAccounts& all) {
    std::map<std::string, ResizeIntent> intents;
    for (const auto& [uid, account] : all.by_uid) {
      if (account.intent) intents[uid] = *account.intent;
    }
    return intents;
  });
}

Status Ledger::change(const std::string& uid, const std::function<void(ResizeAccount&)>& edit) {
  const std::filesystem::path cgroup = cgroup_of_(uid);
  const bool changed = accounts_.write([&](ResizeAccounts& all) {
    ResizeAccount& account = all.by_uid[uid];
    const ResizeAccount before = account;
    edit(account);
    if (account == before) return false;
    if (!dry_run_ && !cgroups::write_note(cgroup, kNote, encode_note(account)))
      cgroups::remove_note(cgroup, kNote);
    return true;
  });
  return changed ? save() : absl::OkStatus();
}

void Ledger::keep_only(const std::function<bool(const std::string& uid)>& exists) {
  const auto dropped = accounts_.write([&exists](ResizeAccounts& all) {
    return std::erase_if(all.by_uid, [&exists](const auto& entry) { return !exists(entry.first); });
  });
  if (dropped > 0) save().IgnoreError();
}

// Otherwise a restart could replay a resize that has ended, or not know a lift for one of ours.
void Ledger::catch_up_disk(Time now) {
  if (now >= save_again_at_.load()) save().IgnoreError();
}

Status Ledger::save() {
  if (dry_run_) return absl::OkStatus();
  const std::scoped_lock lock(save_mutex_);
  Status status = store_.save(accounts_.get());
  save_again_at_ = status.ok() ? Time::max() : Clock::now() + 10s;
  return status;
}

resize::Histories histories_of(const ResizeAccount& account, const Pod& pod) {
  resize::Histories histories = resize::catch_up(account.histories, pod);
  // An older spec, from a watch that lags, would make our own past values look like a person's choice.
  if (account.intent || pod.generation < account.generation) {
    for (const auto& [name, history] : account.histories) histories[name] = history;
  }
  return histories;
}

}  // namespace plimsoll::daemon
