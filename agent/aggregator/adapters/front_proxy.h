#pragma once

#include <map>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "agent/kube/http.h"

namespace plimsoll::aggregator::adapters {

// How the API server proves that a request comes through it, and says on whose behalf.
struct FrontProxy {
  // Names are in lower case.
  using Headers = std::multimap<std::string, std::string>;

  static Result<FrontProxy> fetch(kube::Http& api, const std::stop_token& stop);

  // Kubernetes' UserInfo. TLS must have verified the certificate against `authorities`.
  Result<nlohmann::json> user_of(const std::string& common_name, const Headers& headers) const;

  bool operator==(const FrontProxy&) const = default;

  std::string authorities;
  // Empty allows any.
  std::vector<std::string> allowed_names;
  std::vector<std::string> user_headers;
  std::vector<std::string> uid_headers;
  std::vector<std::string> group_headers;
  std::vector<std::string> extra_prefixes;
};

}  // namespace plimsoll::aggregator::adapters
