#include "agent/aggregator/webhook/admission.h"

#include <absl/strings/escaping.h>
#include <spdlog/spdlog.h>

#include "agent/aggregator/cluster/objects.h"
#include "agent/kube/http.h"
#include "agent/kube/json.h"
#include "agent/kube/nesting.h"
#include "agent/model/text.h"

namespace plimsoll::aggregator::webhook {
namespace {

using kube::at;
using kube::text_at;
using nlohmann::json;

// A JSON patch that sets single values, and so leaves other resources and other annotations alone.
class Patch {
 public:
  explicit Patch(const json& object) : object_(object) {}

  void set(const json::json_pointer& path, const json& value) {
    const json::json_pointer parent = path.parent_pointer();
    const bool has_parent = object_.contains(parent) && !object_.at(parent).is_null();
    if (!has_parent && made_.insert(parent.to_string()).second) set(parent, json::object());
    steps_.push_back({{"op", "add"}, {"path", path.to_string()}, {"value", value}});
  }
  const json& steps() const { return steps_; }

 private:
  const json& object_;
  std::set<std::string> made_;
  json steps_ = json::array();
};

json patch_for(json& pod, const std::string& namespace_name, const PodSizer& size) {
  constexpr std::size_t kMostContainers = 1000;
  if (at(pod, {"spec", "containers"}).size() + at(pod, {"spec", "initContainers"}).size() > kMostContainers)
    return {};
  pod.erase("status");
  // A controller's pod is named only later.
  pod["metadata"].emplace("name", "");
  pod["metadata"]["namespace"] = namespace_name;
  const cluster::Blueprint blueprint = cluster::parse_blueprint(pod);
  const vpa::NewPod sized = size(blueprint);
  Patch patch(pod);
  for (const char* list : {"initContainers", "containers"}) {
    const json& containers = at(pod, {"spec", list});
    for (std::size_t index = 0; index < containers.size(); ++index) {
      const std::string name = text_at(containers.at(index), {"name"});
      if (!sized.resources.contains(name)) continue;
      const Resources changed = sized.resources.at(name).changed_from(blueprint.pod.find(name)->resources);
      const json::json_pointer resources = json::json_pointer("/spec") / list / index / "resources";
      for_each_resource([&](const char* key, auto resource) {
        const auto& [request, limit] = changed.*resource;
        if (request) patch.set(resources / "requests" / key, to_quantity(*request));
        if (limit) patch.set(resources / "limits" / key, to_quantity(*limit));
      });
    }
  }
  for (const auto& [key, value] : sized.annotations)
    patch.set(json::json_pointer("/metadata/annotations") / key, value);
  return patch.steps();
}

std::string host_of(const json& client) {
  if (client.contains("url")) return kube::host_in(text_at(client, {"url"}));
  return fmt::format("{}.{}.svc", text_at(client, {"service", "name"}),
                     text_at(client, {"service", "namespace"}));
}

// The newest come first.
std::string newest_of(const std::string& bundle, int count) {
  constexpr std::string_view kBegin = "-----BEGIN";
  std::size_t end = bundle.find(kBegin);
  for (; count > 0 && end != std::string::npos; --count) end = bundle.find(kBegin, end + 1);
  return bundle.substr(0, end);
}

}  // namespace

Result<std::string> answer_review(const std::string& review, const PodSizer& size) {
  constexpr int kDeepest = 100;
  if (kube::NestingGauge().deepest_after(review) > kDeepest)
    return invalid("the review is nested deeper than the limit of {} levels", kDeepest);
  json asked = json::parse(review, nullptr, /*allow_exceptions=*/false);
  if (!at(asked, {"request", "uid"}).is_string()) return invalid("expected an AdmissionReview");
  json& request = asked["request"];
  json response = {{"uid", request["uid"]}, {"allowed", true}};
  try {
    const bool creates_pod = at(request, {"operation"}) == "CREATE" && at(request, {"kind", "kind"}) == "Pod";
    const json patch =
        creates_pod ? patch_for(request["object"], text_at(request, {"namespace"}), size) : json();
    if (!patch.empty())
      response.update({{"patchType", "JSONPatch"}, {"patch", absl::Base64Escape(kube::encode(patch))}});
  } catch (const json::exception& error) {
    spdlog::warn("a new pod is left as it is, because it cannot be read: {}", printable(error.what()));
  }
  return kube::encode(
      {{"apiVersion", "admission.k8s.io/v1"}, {"kind", "AdmissionReview"}, {"response", response}});
}

Result<Registration> read_registration(const Result<std::string>& configuration,
                                       const std::string& authority) {
  constexpr int kOthersKept = 3;
  return kube::decode(configuration, [&authority](const json& object) {
    Registration registration;
    json patch;
    for (const json& hook : at(object, {"webhooks"})) {
      const json& client = at(hook, {"clientConfig"});
      registration.hosts.push_back(host_of(client));
      std::string bundle;
      absl::Base64Unescape(text_at(client, {"caBundle"}), &bundle);
      if (bundle.contains(authority)) continue;
      json& entry = patch["webhooks"].emplace_back();
      entry["name"] = text_at(hook, {"name"});
      entry["clientConfig"]["caBundle"] = absl::Base64Escape(authority + newest_of(bundle, kOthersKept));
    }
    if (patch.is_null()) return registration;
    // So that two replicas cannot overwrite each other.
    patch["metadata"]["resourceVersion"] = text_at(object, {"metadata", "resourceVersion"});
    registration.patch = kube::encode(patch);
    return registration;
  });
}

}  // namespace plimsoll::aggregator::webhook
