#include "agent/cli/report.h"

#include "agent/cli/render.h"
#include "tests/unit/support/matchers.h"

namespace plimsoll::cli {
namespace {

TEST(ReportJson, ThePiecesMakeUpTheWholeWhateverTheNames) {
  for (const int rows : {0, 1, 200, 201, 450}) {
    v1::Report report;
    report.set_currency("\n \"containers\": [");
    report.add_nodes()->set_name("node");
    for (int row = 0; row < rows; ++row) {
      v1::Report::Container& container = *report.add_containers();
      container.set_workload("\n ]");
      container.set_replicas(row);
      if (row % 2 == 0) container.add_flags("throttled");
    }
    std::string pieces;
    write_report_json(report, [&pieces](std::string_view piece) { pieces += piece; });
    EXPECT_EQ(pieces, render_json(report)) << rows << " rows";
  }
}

}  // namespace
}  // namespace plimsoll::cli
