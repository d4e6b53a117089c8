#include <algorithm>

#include "agent/aggregator/dashboard/pages.h"
#include "agent/journal/story.h"
#include "agent/model/quantity.h"

namespace plimsoll::aggregator::dashboard {
namespace {

template <class Row>
std::span<const Row> page_of(const std::vector<Row>& rows, const Link& here) {
  const std::size_t skip = std::min(rows_before(here), rows.size());
  return std::span(rows).subspan(skip, std::min(kPageSize, rows.size() - skip));
}

template <class AmountType>
double share_of(AmountType part, AmountType whole) {
  return whole.count > 0 ? part / whole : 0;
}

template <class AmountType>
Html load_cell(AmountType used, AmountType requested, AmountType capacity) {
  return Html::format(
      R"(<td class="use wide">{} used <span class="soft">· {} reserved · of {}</span>{}</td>)", text_of(used),
      text_of(requested), text_of(capacity), gauge(used.real(), requested.real(), capacity.real()));
}

template <class AmountType>
Html load_tile(std::string_view name, AmountType used, AmountType requested, AmountType capacity) {
  return tile(name, fmt::format("{:.0f}% used", share_of(used, capacity) * 100),
              fmt::format("{:.0f}% reserved, of {}", share_of(requested, capacity) * 100, text_of(capacity)));
}

Html node_row(const NodeState& node, bool connected, bool freeable) {
  Html state;
  if (!connected)
    state += badge("warn", fmt::format("silent for {}", span_text(WallClock::now() - node.last_seen)));
  if (node.pressure) state += badge("bad", "pressure");
  if (node.mode != "active") state += badge("warn", node.mode);
  return Html::format(
      R"(<tr><td class="name"><a href="{}">{}</a></td><td>{}{}</td><td class="number">{}</td>{}{})"
      R"(<td class="number">{}</td><td class="number">{}</td></tr>)",
      Link{"timeline", {{"node", node.name}}}.text(), node.name,
      state.empty() ? badge("good", "healthy") : state,
      freeable ? badge("info", "could be freed",
                       "With the advised requests, its pods would fit on the nodes that stay.")
               : Html(),
      node.pods, load_cell(node.cpu_used, node.cpu_requested, node.cpu_capacity),
      load_cell(node.memory_used, node.memory_requested, node.memory_capacity),
      text_of(node.memory_available),
      node.memory_stall_percent ? fmt::format("{:.1f}%", *node.memory_stall_percent) : "–");
}

Html kind_badge(const std::string& kind) {
  if (kind == "evict" || kind == "no-cure" || kind.starts_with("missed-")) return badge("bad", kind);
  if (kind == "rescue" || kind == "pressure-over") return badge("good", kind);
  if (kind == "resize" || kind == "cpu-relief") return badge("info", kind);
  return badge(kind.ends_with("-refused") || kind == "pressure" || kind == "capped" ? "warn" : "plain", kind);
}

Html decision_row(const Decision& decision) {
  const v1::JournalEntry& entry = *decision.entry;
  const Link timeline{"timeline"};
  const bool has_story =
      entry.kind() == "evict" || entry.kind() == "would-evict" || entry.kind() == "no-cure";
  return Html::format(
      R"(<tr><td class="time">{}</td><td>{}</td><td class="name"><a href="{}">{}</a><small><a href="{}">{}</a></small></td>)"
      R"(<td class="prose">{} {}</td></tr>)",
      entry.time(), kind_badge(entry.kind()), timeline.with("pod", entry.pod()).text(), entry.pod(),
      timeline.with("node", decision.node).text(), decision.node, entry.message(),
      has_story ? Html::format(R"(<a href="./decision?id={}">Why?</a>)", decision.id) : Html());
}

Html story_of(const v1::JournalEntry& entry) {
  const v1::Story story = journal::story_of(entry);
  Html rows;
  for (const v1::Story::Pod& pod : story.pods()) {
    rows += Html::format(R"(<tr><td class="name">{}</td><td>{}</td><td class="prose">{}</td></tr>)",
                         pod.pod(), badge(pod.fate() == "chosen" ? "bad" : "plain", pod.fate()), pod.why());
  }
  return Html::format("<h2>What was short</h2><p>{}</p><h2>The pods, in the order of eviction</h2>{}",
                      story.shortage(), table({"Pod", "Fate", "Why"}, rows, "There were no pods."));
}

Html decision_table(const Html& rows) {
  return table({"Time", "Decision", "Pod and node", "Explanation"}, rows, "No decision is on record.");
}

Html vpa_rows(std::span<const vpa::Summary> vpas, std::string_view if_empty) {
  Html rows;
  for (const vpa::Summary& one : vpas) {
    Html remarks;
    for (const vpa::Remark& remark : one.remarks)
      remarks += Html::format("<p><b>{}.</b> {}</p>", remark.reason, remark.message);
    const Link workloads{"", {{"namespace", one.namespace_name}, {"q", one.workload}}};
    rows += Html::format(
        R"(<tr><td class="name">{}<small>{}</small></td><td class="name"><a href="{}">{}</a></td><td>{}</td><td>{}{}</td>)"
        R"(<td class="number">{} of {}</td><td class="prose">{}</td></tr>)",
        one.name, one.namespace_name, workloads.text(), one.workload, one.mode,
        one.adopted ? badge("good", "adopted") : badge("warn", "not adopted"),
        one.recommending ? badge("info", "our advice") : Html(), one.pods_to_resize, one.pods, remarks);
  }
  return table({"VPA", "Workload", "Mode", "State", ">To resize", "Remarks"}, rows, if_empty);
}

}  // namespace

Result<Page> nodes_page(const Sources& sources, const Link& here) {
  std::vector<NodeState> nodes = sources.history.nodes();
  std::erase_if(nodes, [part = here["q"]](const NodeState& node) { return !node.name.contains(part); });
  std::ranges::stable_sort(nodes, std::greater(), [](const NodeState& node) {
    return std::pair(node.pressure, share_of(node.memory_used, node.memory_capacity));
  });
  NodeState all;
  for (const NodeState& node : nodes) {
    all.pods += node.pods;
    for (const auto cpu : {&NodeState::cpu_used, &NodeState::cpu_requested, &NodeState::cpu_capacity})
      all.*cpu += node.*cpu;
    for (const auto memory :
         {&NodeState::memory_used, &NodeState::memory_requested, &NodeState::memory_capacity})
      all.*memory += node.*memory;
  }
  const std::shared_ptr<const report::Survey> survey = sources.surveyor.survey();
  const report::NodeSurvey& advice = survey->nodes();
  Html rows;
  for (const NodeState& node : page_of(nodes, here)) {
    const auto is_spare = [&node](const auto& row) { return row.freeable && row.state.name == node.name; };
    rows += node_row(node, sources.is_connected(node.name), std::ranges::any_of(advice.rows, is_spare));
  }
  return Page{
      "nodes", "Nodes",
      Html::format(
          R"(<div class="tiles">{}{}{}{}{}</div><div class="bar"><h1>Nodes, fullest first</h1>{}</div>{}{})",
          tile("Nodes", count_text(nodes.size()), fmt::format("with {} pods", count_text(all.pods))),
          tile("Under pressure", count_text(std::ranges::count(nodes, true, &NodeState::pressure)), "now"),
          load_tile("CPU", all.cpu_used, all.cpu_requested, all.cpu_capacity),
          load_tile("Memory", all.memory_used, all.memory_requested, all.memory_capacity),
          tile("Right-sizing could free",
               fmt::format("{} of {}", count_text(advice.freeable), count_text(advice.rows.size())),
               fmt::format("{} with requests as they are", count_text(advice.freeable_now))),
          search_box(here, "q", "Search by name"),
          table({"Node", "State", ">Pods", "CPU", "Memory", ">Available", ">Memory stall"}, rows,
                "No node to show."),
          pager(here, nodes.size()))};
}

Result<Page> timeline_page(const Sources& sources, const Link& here) {
  ASSIGN_OR_RETURN(const std::vector<Decision> decisions,
                   sources.history.decisions({.node = here["node"],
                                              .pod = here["pod"],
                                              .kind = here["kind"],
                                              .before = here.number("before"),
                                              .limit = kPageSize + 1}));
  Html rows;
  for (const Decision& decision : page_of(decisions, {})) rows += decision_row(decision);
  Html scope;
  if (!here["node"].empty())
    scope = Html::format(R"(<span class="soft">On {}. <a href="{}">Show every node</a></span>)", here["node"],
                         here.with("node", "").text());
  Html older;
  if (decisions.size() > kPageSize)
    older = Html::format(R"(<nav class="pager"><a href="{}">Older</a></nav>)",
                         here.with("before", std::to_string(decisions[kPageSize - 1].id)).text());
  return Page{
      "timeline", "Timeline",
      Html::format(
          R"(<div class="bar">{}{}{}</div>{}{})",
          switcher(here, "kind",
                   {{"", "All"}, {"evict", "Evictions"}, {"rescue", "Rescues"}, {"resize", "Resizes"}}),
          scope, search_box(here, "pod", "NAMESPACE/POD"), decision_table(rows), older)};
}

Result<Page> decision_page(const Sources& sources, const Link& here) {
  const std::int64_t id = here.number("id").value_or(0);
  ASSIGN_OR_RETURN(const std::vector<Decision> found,
                   sources.history.decisions({.after = id - 1, .before = id + 1, .with_inputs = true}));
  if (found.empty()) return absl::NotFoundError("That decision is not on record.");
  const v1::JournalEntry& entry = *found.front().entry;
  return Page{"timeline", "Decision",
              Html::format(R"(<h1>{}{} <span class="soft">{} · {}</span></h1><p>{}</p>{})",
                           kind_badge(entry.kind()), entry.pod(), found.front().node, entry.time(),
                           entry.message(), entry.has_inputs() ? story_of(entry) : Html())};
}

Result<Page> vpas_page(const Sources& sources, const Link& here) {
  std::vector<vpa::Summary> vpas;
  if (sources.vpas != nullptr) vpas = sources.vpas->summaries();
  std::erase_if(vpas, [show = here["show"], part = here["q"]](const vpa::Summary& one) {
    return (show == "dormant" && one.adopted) || (show == "remarks" && one.remarks.empty()) ||
           !(one.name.contains(part) || one.namespace_name.contains(part) || one.workload.contains(part));
  });
  return Page{
      "vpas", "VPAs",
      Html::format(
          R"(<div class="bar">{}{}</div>{}{}<footer>Plimsoll acts on a VerticalPodAutoscaler that names the )"
          R"(recommender <code>plimsoll</code>, or is annotated <code>plimsoll.io/apply: "true"</code>.</footer>)",
          switcher(here, "show", {{"", "All"}, {"dormant", "Not adopted"}, {"remarks", "With remarks"}}),
          search_box(here, "q", "Search by name"),
          vpa_rows(page_of(vpas, here), sources.vpas != nullptr ? "No VerticalPodAutoscaler to show."
                                                                : "The aggregator runs without a cluster."),
          pager(here, vpas.size()))};
}

Html vpa_table(const Sources& sources, const Key& key) {
  if (sources.vpas == nullptr) return {};
  std::vector<vpa::Summary> vpas = sources.vpas->summaries();
  std::erase_if(vpas, [&](const vpa::Summary& one) {
    return one.namespace_name != key.namespace_name || one.workload != key.workload;
  });
  return vpas.empty() ? Html() : vpa_rows(vpas, "");
}

}  // namespace plimsoll::aggregator::dashboard
