#include "agent/aggregator/report/nodes.h"

#include <algorithm>

#include "agent/aggregator/report/packing.h"

namespace plimsoll::aggregator::report {
namespace {

// `size_of(key, requests)` gives a container's requests.
template <class Sizer>
Hold hold_of(const NodeState& node, std::span<const History::Tenant> tenants, Sizer size_of) {
  Hold hold{node.cpu_capacity, node.memory_capacity};
  Load unexplained{node.cpu_requested, node.memory_requested};
  for (const History::Tenant& tenant : tenants) {
    Load pod{.pods = 1};
    for (const auto& [key, requests] : tenant.containers) {
      const Amounts size = size_of(key, requests);
      pod = pod + Load{*size.cpu, *size.memory};
      unexplained = unexplained - Load{*requests.cpu, *requests.memory};
    }
    const std::string& workload = tenant.containers.front().first.workload;
    hold.set_apart = hold.set_apart || workload.starts_with("Pod/") || workload.starts_with("Node/");
    if (workload.starts_with("DaemonSet/")) {
      hold.daemons = hold.daemons + pod;
    } else {
      hold.movable.push_back(pod);
    }
  }
  // Overheads, large init containers and pods that do not run yet count as one more pod.
  unexplained = {unexplained.cpu.at_least_zero(), unexplained.memory.at_least_zero()};
  if (unexplained != Load{}) hold.movable.push_back(unexplained + Load{.pods = 1});
  return hold;
}

}  // namespace

NodeSurvey survey_nodes(const History& history, std::span<const Assessment> rows) {
  const auto as_it_is = [](const Key&, const Amounts& requests) { return requests; };
  const auto as_advised = [rows](const Key& key, const Amounts& requests) {
    const auto row = std::ranges::lower_bound(rows, key, {}, &Assessment::key);
    if (row == rows.end() || row->key != key) return requests;
    return Amounts{row->recommended.cpu.request.value_or(*requests.cpu),
                   row->recommended.memory.request.value_or(*requests.memory)};
  };
  NodeSurvey survey;
  std::vector<Hold> present;
  std::vector<Hold> advised;
  history.visit_nodes([&](const NodeState& node, std::span<const History::Tenant> tenants) {
    present.push_back(hold_of(node, tenants, as_it_is));
    const Load total = advised.emplace_back(hold_of(node, tenants, as_advised)).total();
    survey.rows.push_back({node, total.cpu, total.memory});
  });
  const std::vector<bool> spare = find_spare_nodes(advised);
  for (std::size_t at = 0; at < spare.size(); ++at) survey.rows[at].freeable = spare[at];
  survey.freeable = static_cast<int>(std::ranges::count(spare, true));
  survey.freeable_now = static_cast<int>(std::ranges::count(find_spare_nodes(present), true));
  return survey;
}

}  // namespace plimsoll::aggregator::report
