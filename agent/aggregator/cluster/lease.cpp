#include "agent/aggregator/cluster/lease.h"

#include <absl/time/clock.h>
#include <spdlog/spdlog.h>

#include "agent/kube/json.h"

namespace plimsoll::aggregator::cluster {
namespace {

using kube::text_at;
using nlohmann::json;

constexpr Duration kLeaseInterval = 2s;
// The rest of the term is for requests that are under way.
constexpr Duration kTrusted = 10s;

std::string version_of(const json& lease) { return text_at(lease, {"metadata", "resourceVersion"}); }

// With the version that was read, so that only one of two rivals succeeds.
std::string claim(const std::string& holder, const std::string& version) {
  json lease;
  lease["metadata"] = {{"name", Lease::kName}, {"resourceVersion", version}};
  lease["spec"] = {{"holderIdentity", holder},
                   {"leaseDurationSeconds", Lease::kTerm / 1s},
                   {"renewTime", absl::FormatTime("%Y-%m-%dT%H:%M:%E6SZ", absl::Now(), absl::UTCTimeZone())}};
  return kube::encode(lease);
}

}  // namespace

Lease::Lease(kube::Http& api, const std::string& namespace_name, std::string identity)
    : api_(api),
      collection_(
          fmt::format("/apis/coordination.k8s.io/v1/namespaces/{}/leases", kube::escape(namespace_name))),
      path_(collection_ + "/" + kName),
      identity_(std::move(identity)) {}

void Lease::start(std::function<void()> changed) {
  changed_ = std::move(changed);
  worker_.start("lease", [this] { return step(); });
}

void Lease::stop() {
  worker_.stop();
  if (held_until_.exchange({}) > Clock::now())
    api_.call({.method = "PATCH", .path = path_, .body = claim("", version_)}).IgnoreError();
}

Status Lease::try_to_hold() {
  const Time started = Clock::now();
  const auto found = kube::decode(api_.call({.path = path_}), [](const json& lease) {
    return std::pair(text_at(lease, {"spec", "holderIdentity"}), version_of(lease));
  });
  kube::Request request{.method = "POST", .path = collection_, .body = claim(identity_, "")};
  if (!absl::IsNotFound(found.status())) {
    RETURN_IF_ERROR(found.status());
    const auto& [holder, version] = *found;
    if (std::exchange(version_, version) != version) version_seen_ = Clock::now();
    if (holder != identity_) held_until_ = Time{};
    if (!holder.empty() && holder != identity_ && Clock::now() - version_seen_ < kTerm)
      return absl::OkStatus();
    request = {.method = "PATCH", .path = path_, .body = claim(identity_, version)};
  }
  ASSIGN_OR_RETURN(version_, kube::decode(api_.call(request), version_of));
  held_until_ = started + kTrusted;
  return absl::OkStatus();
}

Duration Lease::step() {
  const bool lapsed = announced_ && !held();
  const Status status = try_to_hold();
  const bool is_news = std::exchange(trouble_, status).code() != status.code();
  // A conflict only means that somebody else was quicker.
  if (is_news && !status.ok() && !absl::IsAborted(status))
    spdlog::warn("cannot hold the Lease {}: {}", kName, message_of(status));
  const bool leading = held();
  if (std::exchange(announced_, leading) != leading) {
    spdlog::info(leading ? "this aggregator leads" : "this aggregator no longer leads");
    changed_();
  } else if (lapsed) {
    changed_();
  }
  return kLeaseInterval;
}

}  // namespace plimsoll::aggregator::cluster
