#include "agent/aggregator/adapters/front_proxy.h"

#include <absl/strings/ascii.h>
#include <httplib.h>

#include "agent/kube/json.h"
#include "agent/model/text.h"

namespace plimsoll::aggregator::adapters {
namespace {

using nlohmann::json;

constexpr const char* kPath = "/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication";

FrontProxy parse(const json& config_map) {
  const auto list = [&config_map](const char* key) {
    const std::string text = kube::text_at(config_map, {"data", key});
    const json parsed = text.empty() ? json() : json::parse(text);
    return parsed.is_null() ? std::vector<std::string>() : parsed.get<std::vector<std::string>>();
  };
  const auto headers = [&list](const char* key) {
    std::vector<std::string> names = list(key);
    for (std::string& name : names) absl::AsciiStrToLower(&name);
    return names;
  };
  return {.authorities = kube::text_at(config_map, {"data", "requestheader-client-ca-file"}),
          .allowed_names = list("requestheader-allowed-names"),
          .user_headers = headers("requestheader-username-headers"),
          .uid_headers = headers("requestheader-uid-headers"),
          .group_headers = headers("requestheader-group-headers"),
          .extra_prefixes = headers("requestheader-extra-headers-prefix")};
}

std::vector<std::string> values_of(const std::vector<std::string>& names,
                                   const FrontProxy::Headers& headers) {
  std::vector<std::string> values;
  for (const std::string& name : names) {
    for (auto [header, end] = headers.equal_range(name); header != end; ++header)
      values.push_back(header->second);
  }
  return values;
}

}  // namespace

Result<FrontProxy> FrontProxy::fetch(kube::Http& api, const std::stop_token& stop) {
  ASSIGN_OR_RETURN(FrontProxy proxy, kube::decode(api.call({.path = kPath, .stop = stop}), parse));
  if (!proxy.authorities.empty() && !proxy.user_headers.empty()) return proxy;
  return absl::FailedPreconditionError(
      "the API server needs --requestheader-client-ca-file and --requestheader-username-headers");
}

Result<json> FrontProxy::user_of(const std::string& common_name, const Headers& headers) const {
  if (!allowed_names.empty() && !std::ranges::contains(allowed_names, common_name))
    return absl::UnauthenticatedError(
        fmt::format("{} is not the API server's proxy", in_quotes(common_name)));
  const std::vector<std::string> names = values_of(user_headers, headers);
  if (names.empty() || names.front().empty()) return absl::UnauthenticatedError("the request names no user");
  json user = {{"username", names.front()}, {"groups", values_of(group_headers, headers)}};
  if (const auto uids = values_of(uid_headers, headers); !uids.empty()) user["uid"] = uids.front();
  for (const auto& [name, value] : headers) {
    for (const std::string& prefix : extra_prefixes) {
      // Only an extra's key is unescaped: the API server strips a client's own headers by their exact names.
      if (name.starts_with(prefix))
        user["extra"][httplib::detail::decode_url(name.substr(prefix.size()), false)].push_back(value);
    }
  }
  return user;
}

}  // namespace plimsoll::aggregator::adapters
