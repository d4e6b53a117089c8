#include "agent/cli/render_journal.h"

#include <algorithm>

#include "agent/cli/table.h"
#include "agent/model/quantity.h"
#include "agent/model/text.h"

namespace plimsoll::cli {
namespace {

std::string node_column(const v1::JournalEntry& entry, const std::string& text) {
  return entry.has_node() ? fmt::format("{:<20}   ", printable(text)) : "";
}

std::string event_line(const std::string& time, const std::string& kind, const std::string& pod,
                       const std::string& message) {
  return fmt::format("{:<20}   {:<16}   {:<28}   {}\n", printable(time), printable(kind), printable(pod),
                     printable(message));
}

std::string render_story(const std::string& pod, const v1::Story& story) {
  constexpr int kMostPods = 15;
  std::string text = fmt::format("{} {} at {}.\n{}\n", printable(pod),
                                 story.kind() == "evict" ? "was evicted" : "would have been evicted",
                                 printable(story.time()), printable(story.shortage()));
  const Signal signal = signal_named(story.signal()).value_or(Signal::kMemory);
  const bool memory = kind_of(signal) == ResourceKind::kMemory;
  text += fmt::format("\n{} before that:\n", memory ? "The node's available memory" : name_of(signal)) +
          render_graph({story.minute_bytes().data(), story.minute_bytes().data() + story.minute_bytes_size()},
                       story.line_bytes(), kind_of(signal));
  Table table;
  table.add({"POD", "FATE", "WHY"});
  int shown = 0;
  for (const v1::Story::Pod& one : story.pods()) {
    if (shown >= kMostPods && one.fate() != "chosen") continue;
    table.add({one.pod(), one.fate(), one.why()});
    ++shown;
  }
  text += "\nThe pods, in the order of eviction:\n" + table.text();
  return shown < story.pods_size()
             ? text + fmt::format("... and {} more; -o json has them all.\n", story.pods_size() - shown)
             : text;
}

}  // namespace

std::string render_event_heading(const v1::JournalEntry& first) {
  return node_column(first, "NODE") + event_line("TIME", "DECISION", "POD", "MESSAGE");
}

std::string render_event(const v1::JournalEntry& entry) {
  return node_column(entry, entry.node().empty() ? "-" : entry.node()) +
         event_line(entry.time(), entry.kind(), entry.pod().empty() ? "-" : entry.pod(), entry.message());
}

std::string render_graph(std::span<const double> amounts, double line, ResourceKind kind) {
  constexpr int kRows = 8;
  const auto size = [kind](double count) {
    return approximately(Quantity{static_cast<std::int64_t>(count)}, kind);
  };
  if (amounts.empty()) return "";
  const double top = std::max(std::ranges::max(amounts), line);
  const double bottom = std::min(std::ranges::min(amounts), line);
  const auto row_of = [&](double value) {
    return top > bottom ? static_cast<int>((value - bottom) / (top - bottom) * (kRows - 1)) : 0;
  };
  std::string text;
  for (int row = kRows - 1; row >= 0; --row) {
    const bool has_line = row == row_of(line);
    text += fmt::format("{:>7} |", row == kRows - 1 ? size(top) : row == 0 ? size(bottom) : "");
    for (const double value : amounts) text += row_of(value) >= row ? '#' : has_line ? '-' : ' ';
    if (has_line) text += fmt::format("-- line, {}", size(line));
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text + fmt::format("{:>7} the last {} s, a column each\n", "", amounts.size());
}

std::string render_explanation(const v1::Explanation& explanation) {
  std::string text =
      explanation.has_eviction()
          ? render_story(explanation.pod(), explanation.eviction())
          : fmt::format("The journal has no eviction of {} by Plimsoll.\n", printable(explanation.pod()));
  if (!explanation.now().empty()) text += fmt::format("\nNow: {}.\n", printable(explanation.now()));
  if (explanation.entries().empty()) return text;
  text += "\n" + render_event_heading(explanation.entries(0));
  for (const v1::JournalEntry& entry : explanation.entries()) text += render_event(entry);
  return text;
}

std::string render_replay(const v1::Replay& replay) {
  if (replay.decisions().empty()) return "The journal has no decision about a shortage.\n";
  const auto names = [](const auto& pods) {
    return pods.empty() ? "nobody" : fmt::format("{}", fmt::join(pods, ","));
  };
  Table table;
  table.add({"TIME", "RECORDED", "REPLAYED", "NOTE"});
  for (const v1::Replay::Decision& decision : replay.decisions()) {
    table.add({decision.time(), names(decision.recorded()),
               decision.same() ? "the same" : names(decision.replayed()), decision.note()});
  }
  return table.text() + fmt::format("\n{} of {} decisions are the same.\n",
                                    std::ranges::count(replay.decisions(), true, &v1::Replay::Decision::same),
                                    replay.decisions_size());
}

std::string render_checkup(const v1::Checkup& checkup) {
  Table table;
  table.add({"CHECK", "VERDICT", "DETAIL"});
  for (const v1::Checkup::Check& check : checkup.checks()) {
    table.add({check.name(), check.verdict(), check.detail()});
    if (!check.remedy().empty()) table.add({"", "", "To mend: " + check.remedy()});
  }
  return table.text();
}

}  // namespace plimsoll::cli
