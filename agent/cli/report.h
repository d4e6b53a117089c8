#pragma once

// `plimsoll report`, as a table or as CSV.

#include <string>

#include "agent/api/report.pb.h"

namespace plimsoll::cli {

std::string render_report(const v1::Report& report);
// A cell that a spreadsheet would take for a formula gets an apostrophe in front.
std::string render_report_csv(const v1::Report& report);
// Its nodes, in the same two forms.
std::string render_nodes(const v1::Report& report);
std::string render_nodes_csv(const v1::Report& report);
// What the report leaves out and how to see it, or nothing.
std::string render_omissions(const v1::Report& report);

}  // namespace plimsoll::cli
