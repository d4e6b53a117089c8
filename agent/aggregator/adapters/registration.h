#pragma once

#include <string>

#include "agent/kube/http.h"

namespace plimsoll::aggregator::adapters {

// The APIService of metrics.k8s.io. While one is unavailable no namespace can be deleted, so ours exists only
// while it works. One that leads to another Service is never touched.
class Registration {
 public:
  // Both the Service that leads to the aggregator, and the ClusterRole whose removal takes the APIService
  // too.
  static constexpr const char* kName = "plimsoll-metrics-api";
  // If the API server cannot reach us for so long, it is withdrawn for a while.
  static constexpr Duration kPatience = 1min;
  static constexpr Duration kRest = 2min;

  Registration(kube::Http& api, std::string namespace_name)
      : api_(api), namespace_name_(std::move(namespace_name)) {}

  // The name that the API server expects on the certificate.
  std::string host() const { return fmt::format("{}.{}.svc", kName, namespace_name_); }

  // Call it often while serving. It fails, with the reason, unless the API server uses us.
  Status keep(const std::string& authority, Time now);
  // Removes ours, even if an earlier run made it.
  Status withdraw();

 private:
  struct Found;

  Result<Found> find();
  Status create(const std::string& authority);
  Status remove(const Found& found);

  kube::Http& api_;
  const std::string namespace_name_;
  // When it was last made, seen to be available, or could not be read.
  Time last_well_;
  Time rest_until_;
  Status withdrawn_for_;
};

}  // namespace plimsoll::aggregator::adapters
