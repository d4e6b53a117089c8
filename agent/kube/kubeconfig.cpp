#include "agent/kube/kubeconfig.h"

#include <absl/strings/escaping.h>

#include <cstdlib>

#include "agent/kube/yaml.h"
#include "agent/model/text.h"

namespace plimsoll::kube {
namespace {

namespace fs = std::filesystem;

Result<YAML::Node> named_entry(const YAML::Node& config, const std::string& kind, const std::string& name) {
  for (const YAML::Node& entry : descend(config, {(kind + "s").c_str()})) {
    if (text_at(entry, {"name"}) == name) return descend(entry, {kind.c_str()});
  }
  return invalid("there is no {} named {}", kind, in_quotes(name));
}

fs::path path_at(const YAML::Node& node, const char* key, const fs::path& directory) {
  const std::string path = text_at(node, {key});
  return path.empty() ? fs::path() : directory / path;
}

Result<Pem> pem_at(const YAML::Node& node, const std::string& key, const fs::path& directory) {
  Pem pem;
  if (!absl::Base64Unescape(text_at(node, {(key + "-data").c_str()}), &pem.text)) {
    return invalid("{}-data: expected base64", key);
  }
  if (pem.text.empty()) pem.file = path_at(node, key.c_str(), directory);
  return pem;
}

Status read_credentials(const YAML::Node& config, const fs::path& directory, Credentials& credentials) {
  const std::string current = text_at(config, {"current-context"});
  if (current.empty()) return invalid("current-context is not set");
  ASSIGN_OR_RETURN(const YAML::Node context, named_entry(config, "context", current));
  ASSIGN_OR_RETURN(const YAML::Node cluster, named_entry(config, "cluster", text_at(context, {"cluster"})));
  ASSIGN_OR_RETURN(const YAML::Node user, named_entry(config, "user", text_at(context, {"user"})));
  for (const char* unsupported : {"exec", "auth-provider", "username", "as"}) {
    if (!descend(user, {unsupported}).IsNull()) {
      return invalid("the user's `{}` is not supported; expected a token or a client certificate",
                     unsupported);
    }
  }
  credentials.server = text_at(cluster, {"server"});
  if (!credentials.server.starts_with("https://") && !credentials.server.starts_with("http://")) {
    return invalid("server: expected a URL that starts with https://, not {}", in_quotes(credentials.server));
  }
  while (credentials.server.ends_with('/')) credentials.server.pop_back();
  credentials.server_name = text_at(cluster, {"tls-server-name"});
  credentials.proxy = text_at(cluster, {"proxy-url"});
  credentials.verify_server = !descend(cluster, {"insecure-skip-tls-verify"}).as<bool>(false);
  ASSIGN_OR_RETURN(credentials.authority, pem_at(cluster, "certificate-authority", directory));
  ASSIGN_OR_RETURN(credentials.client_certificate, pem_at(user, "client-certificate", directory));
  ASSIGN_OR_RETURN(credentials.client_key, pem_at(user, "client-key", directory));
  credentials.token = text_at(user, {"token"});
  credentials.token_file = path_at(user, "tokenFile", directory);
  return absl::OkStatus();
}

}  // namespace

Result<Credentials> load_kubeconfig(const fs::path& path) {
  Credentials credentials;
  RETURN_IF_ERROR(read_yaml_map(path, [&](const YAML::Node& config) {
    return read_credentials(config, fs::absolute(path).parent_path(), credentials);
  }));
  if (credentials.server.empty()) return invalid("{} is empty", path.string());
  return credentials;
}

std::optional<Credentials> in_cluster_credentials() {
  const char* host = std::getenv("KUBERNETES_SERVICE_HOST");
  const char* port = std::getenv("KUBERNETES_SERVICE_PORT");
  if (host == nullptr || port == nullptr) return std::nullopt;
  const fs::path account = "/var/run/secrets/kubernetes.io/serviceaccount";
  const bool is_ipv6 = std::string_view(host).find(':') != std::string_view::npos;
  return Credentials{.server = is_ipv6 ? fmt::format("https://[{}]:{}", host, port)
                                       : fmt::format("https://{}:{}", host, port),
                     .authority = {.file = account / "ca.crt"},
                     .token_file = account / "token"};
}

}  // namespace plimsoll::kube
