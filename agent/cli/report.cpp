#include "agent/cli/report.h"

#include <absl/strings/str_replace.h>

#include "agent/cli/render.h"
#include "agent/cli/table.h"
#include "agent/model/quantity.h"
#include "agent/model/text.h"

namespace plimsoll::cli {
namespace {

using Figures = v1::Report::Figures;
using Format = std::string (*)(double);

std::string cores(double value) { return fmt::format("{:.0f}m", value * 1000); }
std::string bytes(double value) { return approximately(Bytes{1} * value); }
std::string plain(double value) { return fmt::to_string(value); }

// Request, limit, use, recommended request, recommended limit and estimate.
std::array<std::string, 6> cells_of(const Figures& figures, Format format, const char* absent) {
  const auto cell = [&](bool present, double value) { return present ? format(value) : absent; };
  return {cell(figures.has_request(), figures.request()),
          cell(figures.has_limit(), figures.limit()),
          cell(figures.has_used(), figures.used()),
          cell(figures.has_recommended_request(), figures.recommended_request()),
          cell(figures.has_recommended_limit(), figures.recommended_limit()),
          cell(figures.has_estimate(), figures.estimate())};
}

void add_cells(const Figures& figures, Format format, Table::Row& row) {
  const auto [request, limit, used, advice, advised_limit, estimate] = cells_of(figures, format, "-");
  row.push_back(used + "/" + request);
  row.push_back(advice == estimate ? advice : fmt::format("{} ({})", advice, estimate));
}

std::string csv_text(const std::string& text) {
  std::string cell = printable(text);
  if (const auto first = cell.find_first_not_of(' ');
      first != std::string::npos && first == cell.find_first_of("=+-@"))
    cell.insert(0, "'");
  if (cell.find_first_of(",;\"") == std::string::npos) return cell;
  return '"' + absl::StrReplaceAll(cell, {{"\"", "\"\""}}) + '"';
}

}  // namespace

std::string render_report(const v1::Report& report) {
  if (report.containers().empty()) return "There is no container to report on.\n";
  Table table;
  table.add({"NAMESPACE", "WORKLOAD", "CONTAINER", "PODS", "CPU USED/REQ", "ADVICE", "MEMORY USED/REQ",
             "ADVICE", "WASTE", "CONFIDENCE", "FLAGS"});
  bool any_held = false;
  for (const v1::Report::Container& one : report.containers()) {
    Table::Row row = {one.namespace_name(), one.workload(), one.container(), std::to_string(one.replicas())};
    add_cells(one.cpu(), cores, row);
    add_cells(one.memory(), bytes, row);
    any_held |= row[5].ends_with(')') || row[7].ends_with(')');
    row.insert(row.end(), {fmt::format("{:.2f}", one.waste()), one.confidence(),
                           fmt::to_string(fmt::join(one.flags(), ","))});
    table.add(std::move(row));
  }
  return fmt::format(
      "{}\nA month, in {}: {:.2f} requested, {:.2f} unused, {:.2f} could be freed.\n{}", table.text(),
      printable(report.currency()), report.cost(), report.waste(), report.saving(),
      any_held ? "In brackets: what the history suggests, while it is too short to lower anything.\n" : "");
}

std::string render_report_csv(const v1::Report& report) {
  std::string text = "namespace,workload,container,replicas,";
  for (const auto& [resource, unit] : {std::pair("cpu", "cores"), std::pair("memory", "bytes")}) {
    for (const char* figure :
         {"request", "limit", "used", "recommended_request", "recommended_limit", "estimate"})
      text += fmt::format("{}_{}_{},", resource, figure, unit);
  }
  text += "history_days,confidence,cost,waste,saving,risk,flags\n";
  for (const v1::Report::Container& one : report.containers()) {
    text += fmt::format("{},{},{},{},{},{},{},{},{:.2f},{:.2f},{:.2f},{},{}\n",
                        csv_text(one.namespace_name()), csv_text(one.workload()), csv_text(one.container()),
                        one.replicas(), fmt::join(cells_of(one.cpu(), plain, ""), ","),
                        fmt::join(cells_of(one.memory(), plain, ""), ","), one.history_days(),
                        csv_text(one.confidence()), one.cost(), one.waste(), one.saving(), one.risk(),
                        csv_text(fmt::to_string(fmt::join(one.flags(), " "))));
  }
  return text;
}

void write_report_json(v1::Report report, const std::function<void(std::string_view)>& write) {
  constexpr int kRowsAtOnce = 200;
  // No name can hold these, since a line break in one is escaped.
  constexpr std::string_view kBeforeRows = "\n \"containers\": [";
  constexpr std::string_view kAfterRows = "\n ]";
  const auto rows_begin = [&](const std::string& json) {
    return json.find(kBeforeRows) + kBeforeRows.size();
  };
  google::protobuf::RepeatedPtrField<v1::Report::Container> rows;
  rows.Swap(report.mutable_containers());
  const std::string frame = render_json(report);
  write(frame.substr(0, rows_begin(frame)));
  for (int first = 0; first < rows.size(); first += kRowsAtOnce) {
    const int end = std::min(first + kRowsAtOnce, rows.size());
    v1::Report part;
    for (int row = first; row < end; ++row) part.add_containers()->Swap(&rows[row]);
    const std::string json = render_json(part);
    write(json.substr(rows_begin(json), json.find(kAfterRows) - rows_begin(json)));
    write(end < rows.size() ? "," : kAfterRows.substr(0, kAfterRows.size() - 1));
  }
  write(frame.substr(rows_begin(frame)));
}

std::string render_nodes(const v1::Report& report) {
  if (report.nodes().empty()) return "No node reports.\n";
  Table table;
  table.add({"NODE", "PODS", "CPU USED/RESERVED", "ADVICE", "OF", "MEMORY USED/RESERVED", "ADVICE", "OF",
             "COULD BE FREED"});
  for (const v1::Report::Node& node : report.nodes()) {
    Table::Row row = {node.name(), std::to_string(node.pods())};
    for (const auto& [load, format] : {std::pair(&node.cpu(), &cores), std::pair(&node.memory(), &bytes)}) {
      row.insert(row.end(), {format(load->used()) + "/" + format(load->reserved()), format(load->advised()),
                             format(load->allocatable())});
    }
    row.emplace_back(node.freeable() ? "yes" : "no");
    table.add(std::move(row));
  }
  return fmt::format("{}\nRight-sizing could free {} of {} nodes; {} could go with requests as they are.\n",
                     table.text(), report.freeable_nodes(), report.nodes_size(), report.freeable_nodes_now());
}

std::string render_nodes_csv(const v1::Report& report) {
  std::string text =
      "node,pods,cpu_allocatable_cores,cpu_reserved_cores,cpu_used_cores,cpu_advised_cores,"
      "memory_allocatable_bytes,memory_reserved_bytes,memory_used_bytes,memory_advised_bytes,freeable\n";
  for (const v1::Report::Node& node : report.nodes()) {
    text += fmt::format("{},{},", csv_text(node.name()), node.pods());
    for (const v1::Report::Load* load : {&node.cpu(), &node.memory()})
      text +=
          fmt::format("{},{},{},{},", load->allocatable(), load->reserved(), load->used(), load->advised());
    text += fmt::format("{}\n", node.freeable());
  }
  return text;
}

std::string render_omissions(const v1::Report& report) {
  std::string text;
  if (report.containers_size() < report.matching())
    text += fmt::format("These are the first {} of {} containers; --limit 0 gives all.\n",
                        report.containers_size(), report.matching());
  if (report.hidden_by_label() > 0)
    text += fmt::format("Goldilocks' namespace label hides {}; --all-namespaces shows them.\n",
                        report.hidden_by_label());
  return text;
}

}  // namespace plimsoll::cli
