#include "agent/aggregator/serve/metrics.h"

#include "agent/serving/exposition.h"

namespace plimsoll::aggregator {
namespace {

std::string render(const Aggregator& aggregator) {
  const Fleet& fleet = aggregator.fleet;
  std::int64_t running = 0;
  aggregator.history.visit([&running](const Key&, const Profile& profile) { running += profile.replicas; });
  Exposition out;
  out.add("aggregator_paused", "1 while paused or in a dry run.", !fleet.acting());
  out.add("aggregator_history_healthy", "1 while the history can be written.", fleet.health().ok());
  out.add("aggregator_nodes", "Nodes that reported in the last hour.", aggregator.history.nodes().size());
  out.add("aggregator_connected_nodes", "Daemons that are connected.", fleet.connected_count());
  out.add("aggregator_running_containers", "Containers that run, over all replicas.", running);
  out.add("aggregator_histories", "Containers of workloads that have a history.",
          aggregator.history.key_count());
  return out.text();
}

}  // namespace

// A full disk must not make it unready: a pause has to reach the daemons all the same.
Result<std::unique_ptr<WebServer>> serve_metrics(const Aggregator& aggregator) {
  return serve_monitoring(aggregator.settings.metrics_address,
                          {[&aggregator] { return render(aggregator); }, absl::OkStatus, absl::OkStatus});
}

}  // namespace plimsoll::aggregator
