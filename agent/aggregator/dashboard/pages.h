#pragma once

#include "agent/aggregator/dashboard/layout.h"
#include "agent/aggregator/report/surveyor.h"

namespace plimsoll::aggregator::dashboard {

// All that pages read.
struct Sources {
  const History& history;
  const report::Surveyor& surveyor;
  // Null with no cluster.
  const vpa::Overview* vpas;
  Duration chart_step;
  std::function<bool(const std::string& node)> is_connected;
  // What every page should say, such as "paused", or nothing.
  std::function<std::string()> notice;
};

// Each fails with NotFound where the link names what is not there.
Result<Page> workloads_page(const Sources& sources, const Link& here);
Result<Page> container_page(const Sources& sources, const Link& here);
Result<Page> nodes_page(const Sources& sources, const Link& here);
Result<Page> timeline_page(const Sources& sources, const Link& here);
Result<Page> decision_page(const Sources& sources, const Link& here);
Result<Page> vpas_page(const Sources& sources, const Link& here);

// A row for each, of those that aim at the workload.
Html vpa_table(const Sources& sources, const Key& key);

}  // namespace plimsoll::aggregator::dashboard
