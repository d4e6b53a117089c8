#include "agent/aggregator/serve/metrics.h"

#include "agent/aggregator/adapters/metrics_server.h"
#include "agent/serving/exposition.h"

namespace plimsoll::aggregator {
namespace {

void add_vpas(const std::vector<vpa::Summary>& summaries, Exposition& out) {
  int pods = 0;
  std::map<std::string, int> remarks;
  for (const vpa::Summary& summary : summaries) {
    pods += summary.pods_to_resize;
    for (const vpa::Remark& remark : summary.remarks) ++remarks[remark.reason];
  }
  out.add("aggregator_vpas", "VerticalPodAutoscalers in the cluster.", summaries.size());
  out.add("aggregator_vpa_pods_to_resize", "Pods that are not at their recommended size.", pods);
  for (const auto& [reason, count] : remarks)
    out.add("aggregator_vpa_remarks", "VPAs to which the reason applies.", count, {{"reason", reason}});
}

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
  if (aggregator.vpas() != nullptr) add_vpas(aggregator.vpas()->summaries(), out);
  if (const auto* server = aggregator.metrics_api())
    out.add("aggregator_serving_metrics_api", "1 while metrics.k8s.io leads here.", server->in_use());
  return out.text();
}

}  // namespace

// A full disk must not make it unready: a pause has to reach the daemons all the same.
Result<std::unique_ptr<WebServer>> serve_metrics(const Aggregator& aggregator) {
  return serve_monitoring(aggregator.settings.metrics_address,
                          {[&aggregator] { return render(aggregator); }, absl::OkStatus, absl::OkStatus});
}

}  // namespace plimsoll::aggregator
