#include "agent/cli/render.h"

#include <google/protobuf/util/json_util.h>

#include <algorithm>

#include "agent/cli/table.h"
#include "agent/model/quantity.h"
#include "agent/model/text.h"

namespace plimsoll::cli {
namespace {

template <class Message>
using Repeated = google::protobuf::RepeatedPtrField<Message>;

std::string size(double bytes) { return approximately(Bytes{static_cast<std::int64_t>(bytes)}); }
std::string size_or_dash(double bytes) { return bytes > 0 ? size(bytes) : "-"; }
std::string count_if_known(bool known, double count) { return known ? fmt::format("{:.0f}", count) : "-"; }
std::string usage_of(const v1::PodStatus& pod) {
  return pod.has_usage_bytes() ? size(pod.usage_bytes()) : "?";
}

std::string render_signals(const Repeated<v1::SignalStatus>& signals,
                           const Repeated<v1::LevelStatus>& levels = {}) {
  Table table;
  table.add({"SIGNAL", "AVAILABLE", "KUBELET SEES", "LINE", "FLOOR", "CAPACITY"});
  for (const v1::SignalStatus& signal : signals) {
    table.add({signal.name(), size(signal.available_bytes()) + (signal.thrashing() ? " (thrashing)" : ""),
               size(signal.kubelet_available_bytes()),
               fmt::format("{} ({})", size_or_dash(signal.line_bytes()), signal.line_source()),
               size_or_dash(signal.floor_bytes()), size(signal.capacity_bytes())});
  }
  for (const v1::LevelStatus& level : levels) {
    const auto amount = [kind = kind_of(signal_named(level.name()).value_or(Signal::kPids))](double count) {
      return approximately(Quantity{static_cast<std::int64_t>(count)}, kind);
    };
    table.add({level.name(), amount(level.available()), "",
               level.line() > 0 ? fmt::format("{} ({})", amount(level.line()), level.line_source()) : "-",
               level.floor() > 0 ? amount(level.floor()) : "-", amount(level.capacity())});
  }
  return table.text();
}

std::string render_brakes(const Repeated<v1::BrakeStatus>& brakes) {
  if (brakes.empty()) return "";
  Table table;
  table.add({"POD", "CONTAINER", "RESCUE", "BRAKE", "LIMIT", "CEILING", "DETAIL"});
  for (const v1::BrakeStatus& brake : brakes) {
    table.add({brake.pod(), brake.container(), brake.state(), size_or_dash(brake.brake_bytes()),
               size(brake.limit_bytes()), size_or_dash(brake.ceiling_bytes()), brake.detail()});
  }
  return "\n" + table.text();
}

std::string render_records(const char* heading, const Repeated<v1::JournalEntry>& records, int most) {
  if (records.empty()) return "";
  Table table;
  table.add({"TIME", heading, "POD", "MESSAGE"});
  for (int i = std::max(records.size() - most, 0); i < records.size(); ++i) {
    const v1::JournalEntry& record = records[i];
    table.add({record.time().empty() ? "-" : record.time(), record.kind(),
               record.pod().empty() ? "-" : record.pod(), record.message()});
  }
  return "\n" + table.text();
}

}  // namespace

std::string render_json(const google::protobuf::Message& reply, bool one_line) {
  google::protobuf::util::JsonPrintOptions options;
  options.add_whitespace = !one_line;
  options.always_print_primitive_fields = true;
  std::string json;
  google::protobuf::util::MessageToJsonString(reply, &json, options);
  return one_line ? json + "\n" : json;
}

std::string render_status(const v1::StatusReply& status) {
  Table facts;
  facts.add({"Node:", status.node()});
  facts.add({"Mode:", status.mode() + (status.armed() ? "" : ", not armed")});
  facts.add({"Pods:",
             fmt::format("{}{}", status.pods(),
                         status.cgroup_driver().empty() ? "" : " (" + status.cgroup_driver() + " driver)")});
  facts.add({"Guard:", status.guard().detail()});
  facts.add({"Probes:", status.probes().detail()});
  facts.add({"Runtime:", status.runtime().detail()});
  facts.add({"API server:", status.api_server().detail()});
  facts.add({"Kubelet:", status.kubelet().detail()});
  if (status.has_aggregator()) facts.add({"Aggregator:", status.aggregator().detail()});
  if (status.has_memory_stall_percent())
    facts.add({"Memory stall:", fmt::format("{:.1f}% of the last 10 s", status.memory_stall_percent())});
  return facts.text() + "\n" + render_signals(status.signals(), status.levels()) +
         render_brakes(status.brakes()) +
         render_records("UNFINISHED", status.unfinished(), status.unfinished_size()) +
         render_records("DECISION", status.decisions(), 10);
}

std::string render_fleet(const v1::FleetStatus& status) {
  Table facts;
  facts.add({"Mode:", status.mode()});
  facts.add({"Nodes:", fmt::format("{} connected; {} have reported in the last hour",
                                   status.connected_nodes(), status.nodes())});
  facts.add({"History:", status.history().ok() ? fmt::format("{} containers", status.containers())
                                               : status.history().detail()});
  return facts.text();
}

std::string render_mode(const v1::StatusReply& status) {
  return fmt::format("{}: {}\n", printable(status.node()), status.mode());
}

std::string render_rank(const v1::PodsReply& reply) {
  if (reply.pods().empty()) return "No pods run on this node.\n";
  Table table;
  table.add({"RANK", "POD", "WHY"});
  int rank = 0;
  for (const v1::PodStatus& pod : reply.pods())
    table.add({pod.evictable() ? std::to_string(++rank) : "-", pod.pod(), pod.why()});
  return table.text();
}

std::string render_top(const v1::PodsReply& reply, std::size_t most_pods) {
  std::vector<const v1::PodStatus*> pods(reply.pods().pointer_begin(), reply.pods().pointer_end());
  std::ranges::stable_sort(pods, std::greater(), &v1::PodStatus::usage_bytes);
  pods.resize(std::min(pods.size(), most_pods));
  Table table;
  table.add({"POD", "QOS", "MEMORY", "GROWTH/S", "WORKING SET", "REQUEST", "LIMIT", "RECLAIMS", "OOM KILLS",
             "FORKS"});
  for (const v1::PodStatus* pod : pods) {
    table.add({pod->pod(), pod->qos(), usage_of(*pod), size_or_dash(pod->growth_bytes_per_second()),
               size_or_dash(pod->working_set_bytes()), size_or_dash(pod->request_bytes()),
               size_or_dash(pod->limit_bytes()), count_if_known(pod->has_reclaims(), pod->reclaims()),
               count_if_known(pod->has_oom_kills(), pod->oom_kills()),
               count_if_known(pod->has_forks(), pod->forks())});
  }
  return render_signals(reply.signals()) + "\n" + table.text();
}

std::string render_resized(const v1::ResizedPods& reply) {
  if (reply.pods().empty()) return "No pod on this node has a size that Plimsoll chose.\n";
  Table table;
  table.add({"RESIZED POD", "CHANGES"});
  for (const v1::ResizedPods::Pod& pod : reply.pods()) table.add({pod.pod(), pod.changes()});
  return table.text();
}

std::string render_resize(const v1::ResizeReply& reply) {
  std::string text;
  if (!reply.changes().empty()) {
    Table table;
    table.add({"CONTAINER", "FIELD", "FROM", "TO"});
    for (const v1::FieldChange& change : reply.changes())
      table.add({change.container(), change.field(), change.from(), change.to()});
    text = table.text() + "\n";
  }
  if (reply.outcome() == "planned") {
    for (int i = 0; i < reply.steps_size(); ++i)
      text += fmt::format("{}. {}\n", i + 1, printable(reply.steps(i)));
    text += "\n";
  }
  for (const std::string& note : reply.notes()) text += fmt::format("Note: {}.\n", printable(note));
  if (!reply.reason().empty()) text += fmt::format("{} ({}): ", reply.outcome(), reply.reason());
  return text + printable(reply.message()) + "\n";
}

}  // namespace plimsoll::cli
