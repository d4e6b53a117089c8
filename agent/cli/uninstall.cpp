#include "agent/cli/uninstall.h"

#include <algorithm>
#include <thread>

#include "agent/kube/annotations.h"
#include "agent/kube/cluster.h"
#include "agent/kube/json.h"
#include "agent/kube/watch.h"
#include "agent/model/text.h"

namespace plimsoll::cli {
namespace {

using kube::at;
using nlohmann::json;

// A pod on a dead node never goes.
constexpr Duration kLongestStop = 90s;

Status stop_daemons(kube::Http& api, const std::string& namespace_name) {
  const std::string path =
      fmt::format("/apis/apps/v1/namespaces/{}/daemonsets/plimsolld", kube::escape(namespace_name));
  Status status = api.call({.method = "DELETE", .path = path + "?propagationPolicy=Foreground"}).status();
  for (const Time give_up = Clock::now() + kLongestStop; status.ok() && Clock::now() < give_up;) {
    std::this_thread::sleep_for(500ms);
    status = api.call({.path = path}).status();
  }
  if (status.ok()) fmt::print("Some daemons have not stopped; their nodes may be down.\n");
  return absl::IsNotFound(status) ? absl::OkStatus() : status;
}

Status for_each_object(kube::Http& api, const std::string& path,
                       const std::function<void(const json&)>& visit) {
  return kube::list_once(api, path, "", visit, {.with_managed_fields = true});
}

Status clear_marks(kube::Http& api, const kube::Credentials& credentials) {
  std::vector<std::string> marked;
  RETURN_IF_ERROR(for_each_object(api, "/api/v1/nodes", [&marked](const json& node) {
    if (kube::parse_node(node).marks != kube::PressureMarks{})
      marked.push_back(kube::text_at(node, {"metadata", "name"}));
  }));
  for (const std::string& node : marked) {
    RETURN_IF_ERROR(kube::Cluster(credentials, node).set_pressure_marks({}));
    fmt::print("Took our taints and conditions off node {}.\n", printable(node));
  }
  return absl::OkStatus();
}

// By a daemon, or by the webhook as it was made.
bool was_sized_by_us(const json& pod) {
  return at(pod, {"metadata", "annotations"}).contains(kube::kSizedAnnotation) ||
         std::ranges::any_of(at(pod, {"metadata", "managedFields"}), [](const json& fields) {
           return at(fields, {"manager"}) == "plimsoll" && at(fields, {"subresource"}) == "resize";
         });
}

}  // namespace

Status uninstall(const std::filesystem::path& kubeconfig, const std::string& context,
                 const std::string& namespace_name) {
  ASSIGN_OR_RETURN(const kube::Credentials credentials, kube::operator_credentials(kubeconfig, context));
  kube::Http api(credentials);
  RETURN_IF_ERROR(stop_daemons(api, namespace_name));
  RETURN_IF_ERROR(clear_marks(api, credentials));
  bool any = false;
  RETURN_IF_ERROR(for_each_object(api, "/api/v1/pods", [&any](const json& object) {
    if (!was_sized_by_us(object)) return;
    const Pod pod = kube::parse_pod(object);
    if (pod.finished) return;
    if (!std::exchange(any, true))
      fmt::print("These pods keep the sizes that Plimsoll gave them, until they are replaced:\n");
    fmt::print("  {}\n", printable(pod.full_name()));
  }));
  if (!any) fmt::print("No pod stays resized.\n");
  return absl::OkStatus();
}

}  // namespace plimsoll::cli
