#include "agent/daemon/uplink/summarizer.h"

#include "agent/api/fleet.pb.h"

namespace plimsoll::daemon {
namespace {

// The first summary comes early, so that a new node shows at once.
constexpr Duration kFirstInterval = 5s;
constexpr Duration kBetweenShortages = 1s;

}  // namespace

void Summarizer::start() {
  if (!parts_.uplink.is_configured()) return;
  summary_due_ = Clock::now() + std::min(kFirstInterval, parts_.settings.report_interval);
  worker_.start("usage", [this] { return step(); });
}

void Summarizer::poke() const {
  if (parts_.uplink.is_configured()) worker_.poke();
}

void Summarizer::note_kills(const PodEntry& entry, std::int64_t kills, bool at_limit) {
  if (parts_.uplink.is_configured() && meter_.note_kills(entry, kills, at_limit, Clock::now())) hurry();
}

void Summarizer::note_rescue(const std::string& pod_uid, const std::string& container, Bytes limit) {
  if (parts_.uplink.is_configured() && meter_.note_rescue(pod_uid, container, limit)) hurry();
}

void Summarizer::hurry() {
  has_shortage_ = true;
  worker_.poke();
}

Duration Summarizer::step() {
  const Time now = Clock::now();
  const TablePointer table = parts_.directory.table();
  const bool is_due = now >= summary_due_;
  const Duration wait = meter_.look(*table, now, /*at_all=*/is_due);
  v1::Summary summary;
  if (is_due) {
    summary_due_ = now + parts_.settings.report_interval;
    meter_.take_usage(*table, summary);
    summary.mutable_node()->set_interval_seconds(
        static_cast<std::uint32_t>(parts_.settings.report_interval / 1s));
    parts_.describe_node(*summary.mutable_node());
  } else if (now - last_hurried_ >= kBetweenShortages && has_shortage_.exchange(false)) {
    last_hurried_ = now;
    meter_.take_shortages(summary);
  }
  if (is_due || !summary.pods().empty()) parts_.uplink.submit(std::move(summary));
  return std::min({wait, summary_due_ - now, has_shortage_ ? last_hurried_ + kBetweenShortages - now : wait});
}

}  // namespace plimsoll::daemon
