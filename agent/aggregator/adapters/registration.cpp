#include "agent/aggregator/adapters/registration.h"

#include <absl/strings/escaping.h>

#include "agent/kube/json.h"
#include "agent/model/text.h"

namespace plimsoll::aggregator::adapters {
namespace {

using kube::at;
using kube::text_at;
using nlohmann::json;

constexpr const char* kCollection = "/apis/apiregistration.k8s.io/v1/apiservices";
constexpr const char* kApiService = "v1beta1.metrics.k8s.io";

std::string path() { return fmt::format("{}/{}", kCollection, kApiService); }

}  // namespace

struct Registration::Found {
  std::string version;
  // NAMESPACE/NAME.
  std::string service;
  bool is_ours = false;
  bool has_our_owner = false;
  std::string bundle;
  bool available = false;
  std::string complaint;
};

Result<Registration::Found> Registration::find() {
  return kube::decode(api_.call({.path = path()}), [this](const json& object) {
    const json& service = at(object, {"spec", "service"});
    Found found{.version = text_at(object, {"metadata", "resourceVersion"}),
                .service = text_at(service, {"namespace"}) + "/" + text_at(service, {"name"}),
                .bundle = text_at(object, {"spec", "caBundle"})};
    found.is_ours = found.service == namespace_name_ + "/" + kName;
    for (const json& owner : at(object, {"metadata", "ownerReferences"}))
      found.has_our_owner = found.has_our_owner || at(owner, {"name"}) == kName;
    for (const json& condition : at(object, {"status", "conditions"})) {
      if (at(condition, {"type"}) != "Available") continue;
      found.available = at(condition, {"status"}) == "True";
      found.complaint = printable(text_at(condition, {"message"}));
    }
    return found;
  });
}

Status Registration::create(const std::string& authority) {
  const std::string role = fmt::format("/apis/rbac.authorization.k8s.io/v1/clusterroles/{}", kName);
  const auto uid_of = [](const json& object) { return text_at(object, {"metadata", "uid"}); };
  ASSIGN_OR_RETURN(const std::string uid, kube::decode(api_.call({.path = role}), uid_of));
  const json owner = {
      {"apiVersion", "rbac.authorization.k8s.io/v1"}, {"kind", "ClusterRole"}, {"name", kName}, {"uid", uid}};
  json object;
  object["metadata"] = {{"name", kApiService}, {"ownerReferences", json::array({owner})}};
  object["spec"] = {{"group", "metrics.k8s.io"},
                    {"version", "v1beta1"},
                    {"groupPriorityMinimum", 100},
                    {"versionPriority", 100},
                    {"service", {{"namespace", namespace_name_}, {"name", kName}, {"port", 443}}},
                    {"caBundle", absl::Base64Escape(authority)}};
  return api_.call({.method = "POST", .path = kCollection, .body = kube::encode(object)}).status();
}

// Only as it was read, in case it has since been pointed at another server.
Status Registration::remove(const Found& found) {
  json options;
  options["preconditions"]["resourceVersion"] = found.version;
  return api_.call({.method = "DELETE", .path = path(), .body = kube::encode(options)}).status();
}

Status Registration::withdraw() {
  Status status = absl::AbortedError("");
  // The API server changes its status, and so its version, at any moment.
  for (int tries = 0; tries < 3 && absl::IsAborted(status); ++tries) {
    const Result<Found> found = find();
    status = found.ok() && found->is_ours ? remove(*found) : found.status();
  }
  return absl::IsNotFound(status) ? absl::OkStatus() : status;
}

Status Registration::keep(const std::string& authority, Time now) {
  if (now < rest_until_) return withdrawn_for_;
  const Result<Found> found = find();
  if (!found.ok() && !absl::IsNotFound(found.status())) {
    // An API server that has been down needs a moment to reach us again.
    last_well_ = now;
    return found.status();
  }
  if (found.ok() && !found->is_ours && found->has_our_owner) {
    return absl::FailedPreconditionError(fmt::format(
        "the Service {} took over our APIService, which would be deleted with Plimsoll. Prevent that with: "
        R"(kubectl patch apiservice {} -p '{{"metadata":{{"ownerReferences":null}}}}')",
        in_quotes(found->service), kApiService));
  }
  if (found.ok() && !found->is_ours)
    return absl::AlreadyExistsError(fmt::format("the Service {} already does", in_quotes(found->service)));
  if (!found.ok() || found->bundle != absl::Base64Escape(authority)) {
    if (found.ok()) RETURN_IF_ERROR(remove(*found));
    RETURN_IF_ERROR(create(authority));
    last_well_ = now;
  } else if (found->available) {
    last_well_ = now;
    return absl::OkStatus();
  } else if (now - last_well_ >= kPatience) {
    RETURN_IF_ERROR(remove(*found));
    rest_until_ = now + kRest;
    withdrawn_for_ = absl::DeadlineExceededError(
        fmt::format("it is withdrawn for {}, because the API server cannot reach it: {}", to_text(kRest),
                    found->complaint));
    return withdrawn_for_;
  }
  return absl::UnknownError("the API server has yet to reach it");
}

}  // namespace plimsoll::aggregator::adapters
