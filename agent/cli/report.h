#pragma once

// `plimsoll report`, as a table, as CSV or as JSON.

#include <functional>
#include <string>

#include "agent/api/report.pb.h"

namespace plimsoll::cli {

std::string render_report(const v1::Report& report);
// A cell that a spreadsheet would take for a formula gets an apostrophe in front.
std::string render_report_csv(const v1::Report& report);
// What `render_json` gives, in pieces. That would take 11 KiB of memory for each row.
void write_report_json(v1::Report report, const std::function<void(std::string_view)>& write);
// Its nodes, as a table and as CSV.
std::string render_nodes(const v1::Report& report);
std::string render_nodes_csv(const v1::Report& report);
// What the report leaves out and how to see it, or nothing.
std::string render_omissions(const v1::Report& report);

}  // namespace plimsoll::cli
