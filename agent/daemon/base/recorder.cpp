#include "agent/daemon/base/recorder.h"

#include <spdlog/spdlog.h>

#include "agent/api/journal.pb.h"
#include "agent/model/quantity.h"
#include "agent/model/text.h"

namespace plimsoll::daemon {
namespace {

constexpr std::size_t kMostRecent = 64;
constexpr std::size_t kMostUnsent = 256;

template <class Item>
std::optional<Item> first_of(const Shared<std::deque<Item>>& queue) {
  return queue.read(
      [](const auto& items) { return items.empty() ? std::nullopt : std::optional(items.front()); });
}

}  // namespace

Recorder::Recorder(const cgroups::Path& state_dir, kube::Cluster* cluster,
                   std::function<std::string()> node_uid)
    : journal_(state_dir / "journal.v1"), cluster_(cluster), node_uid_(std::move(node_uid)) {
  if (cluster_ != nullptr) poster_.start("events", [this] { return post_events(); });
  writer_.start("journal", [this] { return write_journal(); });
}

Recorder::~Recorder() {
  writer_.stop();
  write_journal();
}

void Recorder::record(const Kind& kind, const Pod* pod, const std::string& message, WallTime time,
                      const v1::Inputs* inputs) {
  const std::string name = pod != nullptr ? pod->full_name() : "";
  v1::JournalEntry entry;
  entry.set_time(to_text(time));
  entry.set_kind(std::string(kind.name));
  entry.set_pod(name);
  entry.set_message(printable(message));
  if (inputs != nullptr) *entry.mutable_inputs() = *inputs;
  unwritten_.write([&entry](auto& unwritten) {
    if (unwritten.size() < kMostUnsent) unwritten.push_back(entry.SerializeAsString());
  });
  writer_.poke();
  spdlog::log(kind.warning ? spdlog::level::warn : spdlog::level::info, "{}{}{}: {}", kind.name,
              name.empty() ? "" : " ", name, message);
  counts_.write([&](auto& counts) { ++counts[kind.name]; });
  recent_.write([&](std::deque<Record>& recent) {
    recent.push_back({time, kind.name, name, message});
    if (recent.size() > kMostRecent) recent.pop_front();
  });
  announce(kind, pod, message, time);
}

void Recorder::announce(const Kind& kind, const Pod* pod, const std::string& message, WallTime time) {
  if (cluster_ == nullptr || kind.event_reason.empty()) return;
  kube::Event event{.namespace_name = pod != nullptr ? pod->namespace_name : "",
                    .pod_name = pod != nullptr ? pod->name : "",
                    .uid = pod != nullptr ? pod->uid : node_uid_(),
                    .warning = kind.warning,
                    .reason = std::string(kind.event_reason),
                    .message = message,
                    .time = time};
  unsent_.write([&](std::deque<kube::Event>& unsent) {
    if (unsent.size() < kMostUnsent) unsent.push_back(std::move(event));
  });
  poster_.poke();
}

std::uint64_t Recorder::count(const Kind& kind) const {
  return counts_.read(
      [&](const auto& counts) { return counts.contains(kind.name) ? counts.at(kind.name) : 0; });
}

Duration Recorder::write_journal() {
  while (const auto entry = first_of(unwritten_)) {
    const Status status = journal_.append(*entry);
    if (journal_health_.set(status) && !status.ok()) spdlog::error("{}", message_of(status));
    if (!status.ok() && !absl::IsOutOfRange(status) && !absl::IsDataLoss(status)) return 10s;
    unwritten_.write([](auto& unwritten) { unwritten.pop_front(); });
  }
  return Worker::kUntilPoked;
}

Duration Recorder::post_events() {
  const auto event = first_of(unsent_);
  if (!event) return Worker::kUntilPoked;
  const Status status = cluster_->post(*event);
  if (absl::IsUnavailable(status) || absl::IsUnauthenticated(status)) return 2s;
  // An API server that is starting refuses everybody for a moment.
  if (absl::IsPermissionDenied(status) && ++refusals_in_a_row_ < 5) return 2s;
  if (status.ok()) refusals_in_a_row_ = 0;
  if (!status.ok()) spdlog::warn("dropped an Event: {}", message_of(status));
  unsent_.write([](auto& unsent) { unsent.pop_front(); });
  return 0s;
}

}  // namespace plimsoll::daemon
