#include "agent/daemon/uplink/outbox.h"

namespace plimsoll::daemon {

void Outbox::add(v1::Summary summary) {
  summary.set_run(run_);
  summary.set_sequence(++last_summary_);
  size_ += Bytes{std::ssize(summaries_.emplace_back(summary.SerializeAsString()))};
  for (; size_ > kCapacity && summaries_.size() > 1; ++dropped_) pop_summary();
}

void Outbox::pop_summary() {
  size_ -= Bytes{std::ssize(summaries_.front())};
  summaries_.pop_front();
  if (summaries_sent_ > 0) --summaries_sent_;
}

std::optional<v1::NumberedEntry> Outbox::entry_after(std::uint64_t& sequence) const {
  while (const auto stored = journal_.next(sequence)) {
    v1::NumberedEntry numbered;
    numbered.set_sequence(sequence);
    if (numbered.mutable_entry()->ParseFromString(*stored)) return numbered;
  }
  return std::nullopt;
}

// If the aggregator's last entry is not in this journal, all of the journal is news.
void Outbox::resume(const v1::Cursor& stored) {
  summaries_sent_ = 0;
  entries_on_the_way_.clear();
  acknowledge(stored);
  std::uint64_t position = stored.entry() - 1;
  const auto ours = entry_after(position);
  const bool is_same = ours && position == stored.entry() && ours->entry().time() == stored.entry_time();
  last_entry_sent_ = is_same ? position : 0;
}

void Outbox::acknowledge(const v1::Cursor& stored) {
  while (stored.run() == run_ && !summaries_.empty() && last_summary_ - summaries_.size() < stored.summary())
    pop_summary();
  const auto last = std::ranges::find(entries_on_the_way_, std::pair{stored.entry(), stored.entry_time()});
  if (last != entries_on_the_way_.end()) entries_on_the_way_.erase(entries_on_the_way_.begin(), last + 1);
}

std::optional<v1::Upstream> Outbox::next() {
  v1::Upstream message;
  while (summaries_sent_ < std::min(summaries_.size(), kWindow)) {
    if (message.mutable_summary()->ParseFromString(summaries_[summaries_sent_++])) return message;
  }
  auto numbered = entries_on_the_way_.size() < kWindow ? entry_after(last_entry_sent_) : std::nullopt;
  if (!numbered) return std::nullopt;
  entries_on_the_way_.emplace_back(numbered->sequence(), numbered->entry().time());
  *message.mutable_entry() = *std::move(numbered);
  return message;
}

}  // namespace plimsoll::daemon
