#include "agent/kube/kubeconfig.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_split.h>
#include <unistd.h>

#include <cstdlib>

#include "agent/kube/credential_plugin.h"
#include "agent/kube/json.h"
#include "agent/kube/yaml.h"
#include "agent/model/text.h"
#include "cgroups/file.h"

namespace plimsoll::kube {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

// A context, a cluster or a user.
struct Entry {
  fs::path file;
  Yaml fields;

  const std::string& text(std::string_view key) const { return fields.at({key}).text(); }
  fs::path path(const std::string& given) const {
    return given.empty() ? fs::path() : fs::absolute(file).parent_path() / given;
  }
};

// Of several files, the first that sets the current context, or that has an entry of some name, wins.
class Merged {
 public:
  Status add(const fs::path& file) {
    files_.push_back(printable(file.string()));
    return read_yaml_map(file, [&](const Yaml& config) {
      config.refuse_misspellings({"current-context", "contexts", "clusters", "users"});
      if (current_.empty()) current_ = config.at({"current-context"}).text();
      for (const std::string kind : {"context", "cluster", "user"}) {
        for (const Yaml& item : config.at({kind + "s"}).items()) {
          item.refuse_misspellings({"name", kind});
          const std::string& name = item.at({"name"}).text();
          const auto [place, is_new] = entries_[kind].emplace(name, Entry{file, item.at({kind})});
          if (!is_new && place->second.file == file)
            item.refuse(fmt::format("two {}s are named {}", kind, in_quotes(name)));
        }
      }
      return absl::OkStatus();
    });
  }

  Result<Entry> context(const std::string& name) {
    if (entries_.empty() && current_.empty()) return invalid("{} is empty", fmt::join(files_, ":"));
    if (name.empty() && current_.empty())
      return invalid("{}: current-context is not set", fmt::join(files_, ":"));
    return entry("context", name.empty() ? current_ : name);
  }

  Result<Entry> entry(const std::string& kind, const std::string& name) {
    std::vector<std::string_view> names;
    for (const auto& [known, found] : entries_[kind]) {
      if (known == name) return found;
      names.push_back(known);
    }
    return invalid("{}: there is no {} named {}{}", fmt::join(files_, ":"), kind, in_quotes(name),
                   printable(suggestion(name, names)));
  }

 private:
  std::vector<std::string> files_;
  std::string current_;
  std::map<std::string, std::map<std::string, Entry>> entries_;
};

Pem pem_of(const Entry& entry, const std::string& key) {
  const Yaml& data = entry.fields.at({key + "-data"});
  Pem pem;
  if (!absl::Base64Unescape(data.text(), &pem.text)) data.refuse(data.key + ": expected base64");
  if (pem.text.empty()) pem.file = entry.path(entry.text(key));
  return pem;
}

Status read_cluster(const Entry& cluster, Credentials& credentials) {
  cluster.fields.refuse_misspellings({"server", "tls-server-name", "proxy-url", "insecure-skip-tls-verify",
                                      "certificate-authority", "certificate-authority-data", "extensions"});
  credentials.server = cluster.text("server");
  if (!credentials.server.starts_with("https://") && !credentials.server.starts_with("http://")) {
    return invalid("server: expected a URL that starts with https://, not {}", in_quotes(credentials.server));
  }
  while (credentials.server.ends_with('/')) credentials.server.pop_back();
  credentials.server_name = cluster.text("tls-server-name");
  credentials.proxy = cluster.text("proxy-url");
  credentials.verify_server = !cluster.fields.at({"insecure-skip-tls-verify"}).flag();
  credentials.authority = pem_of(cluster, "certificate-authority");
  return absl::OkStatus();
}

json as_json(const Yaml& value) {
  if (value.is_null()) return nullptr;
  if (value.kind == Yaml::Kind::kText) {
    const json plain = json::parse(value.scalar, nullptr, /*allow_exceptions=*/false);
    return !value.quoted && (plain.is_number() || plain.is_boolean()) ? plain : json(value.scalar);
  }
  json all = value.kind == Yaml::Kind::kMap ? json::object() : json::array();
  for (const Yaml& child : value.children)
    (all.is_object() ? all[child.key] : all.emplace_back()) = as_json(child);
  return all;
}

Result<std::string> describe_cluster(const Entry& cluster, const Credentials& credentials) {
  json described = {{"server", credentials.server}};
  if (!credentials.server_name.empty()) described["tls-server-name"] = credentials.server_name;
  if (!credentials.proxy.empty()) described["proxy-url"] = credentials.proxy;
  if (!credentials.verify_server) described["insecure-skip-tls-verify"] = true;
  std::string authority = credentials.authority.text;
  if (!credentials.authority.file.empty()) {
    ASSIGN_OR_RETURN(authority, cgroups::read_file(credentials.authority.file));
  }
  if (!authority.empty()) described["certificate-authority-data"] = absl::Base64Escape(authority);
  for (const Yaml& extension : cluster.fields.at({"extensions"}).items()) {
    if (extension.at({"name"}).text() == "client.authentication.k8s.io/exec")
      described["config"] = as_json(extension.at({"extension"}));
  }
  return encode(described);
}

Result<CredentialPlugin::Command> read_command(const Entry& user) {
  const Yaml& exec = user.fields.at({"exec"});
  exec.refuse_misspellings(
      {"apiVersion", "command", "args", "env", "installHint", "provideClusterInfo", "interactiveMode"});
  const std::string& program = exec.at({"command"}).text();
  if (program.empty()) exec.refuse("exec: expected a command");
  const std::string& mode = exec.at({"interactiveMode"}).text();
  CredentialPlugin::Command command{
      // A bare name is looked for in PATH.
      .words = {program.contains('/') ? user.path(program).string() : program},
      .api_version = exec.at({"apiVersion"}).text(),
      .interactive = mode != "Never" && ::isatty(STDIN_FILENO) == 1,
      .install_hint = std::string(absl::StripAsciiWhitespace(exec.at({"installHint"}).text()))};
  std::ranges::replace(command.install_hint, '\n', ' ');
  if (command.api_version != "client.authentication.k8s.io/v1" &&
      command.api_version != "client.authentication.k8s.io/v1beta1") {
    exec.refuse("exec: expected apiVersion client.authentication.k8s.io/v1 or v1beta1, not " +
                in_quotes(command.api_version));
  }
  if (mode == "Always" && !command.interactive)
    return invalid("the user's `exec` has interactiveMode Always, and standard input is not a terminal");
  for (const Yaml& word : exec.at({"args"}).items()) command.words.push_back(word.text());
  for (const Yaml& variable : exec.at({"env"}).items())
    command.environment[variable.at({"name"}).text()] = variable.at({"value"}).text();
  return command;
}

Status read_user(const Entry& user, const Entry& cluster, bool may_run_plugin, Credentials& credentials) {
  user.fields.refuse_misspellings({"client-certificate", "client-certificate-data", "client-key",
                                   "client-key-data", "token", "tokenFile", "exec", "auth-provider", "as"});
  for (const std::string_view key : {"exec", "auth-provider", "username", "as"}) {
    if (user.fields.at({key}).is_null() || (key == "exec" && may_run_plugin)) continue;
    return invalid("the user's `{}` is not supported; expected a token or a client certificate{}", key,
                   may_run_plugin ? ", or an `exec` plugin" : "");
  }
  credentials.client_certificate = pem_of(user, "client-certificate");
  credentials.client_key = pem_of(user, "client-key");
  credentials.token = user.text("token");
  credentials.token_file = user.path(user.text("tokenFile"));
  const bool has_own = !credentials.token.empty() || !credentials.token_file.empty() ||
                       credentials.client_certificate != Pem{};
  if (has_own || user.fields.at({"exec"}).is_null()) return absl::OkStatus();
  ASSIGN_OR_RETURN(CredentialPlugin::Command command, read_command(user));
  if (user.fields.at({"exec", "provideClusterInfo"}).flag()) {
    ASSIGN_OR_RETURN(command.cluster, describe_cluster(cluster, credentials));
  }
  credentials.plugin = std::make_shared<CredentialPlugin>(std::move(command));
  return absl::OkStatus();
}

Result<Credentials> load(const std::vector<fs::path>& files, const CredentialSearch& search) {
  Merged merged;
  for (const fs::path& file : files) RETURN_IF_ERROR(merged.add(file));
  ASSIGN_OR_RETURN(const Entry context, merged.context(search.context));
  std::map<std::string, std::string> names;
  RETURN_IF_ERROR(naming_the_file(context.file, [&] {
    context.fields.refuse_misspellings({"cluster", "user"});
    for (const char* kind : {"cluster", "user"}) names[kind] = context.text(kind);
    return absl::OkStatus();
  }));
  Credentials credentials;
  ASSIGN_OR_RETURN(const Entry cluster, merged.entry("cluster", names["cluster"]));
  RETURN_IF_ERROR(naming_the_file(cluster.file, [&] { return read_cluster(cluster, credentials); }));
  // As behind `kubectl proxy`. Like kubectl, we show a user's credentials only over TLS.
  if (names["user"].empty() || credentials.server.starts_with("http://")) return credentials;
  ASSIGN_OR_RETURN(const Entry user, merged.entry("user", names["user"]));
  RETURN_IF_ERROR(
      naming_the_file(user.file, [&] { return read_user(user, cluster, search.as_kubectl, credentials); }));
  return credentials;
}

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

// One that cannot be looked at counts, so that reading it says why.
bool may_exist(const fs::path& file) {
  std::error_code error;
  return fs::exists(file, error) || error;
}

Result<std::vector<fs::path>> files_of_kubectl() {
  const std::string listed = variable("KUBECONFIG");
  std::vector<std::string> names = absl::StrSplit(listed, ':', absl::SkipEmpty());
  if (listed.empty() && !variable("HOME").empty()) names.push_back(variable("HOME") + "/.kube/config");
  std::vector<fs::path> files;
  for (const fs::path file : names) {
    if (may_exist(file) && !std::ranges::contains(files, file)) files.push_back(file);
  }
  // To go on would act on a cluster that the user did not mean.
  if (!listed.empty() && files.empty())
    return invalid("KUBECONFIG names no file that exists: {}", printable(listed));
  return files;
}

std::optional<Credentials> pod_account() {
  const std::string host = variable("KUBERNETES_SERVICE_HOST");
  const std::string port = variable("KUBERNETES_SERVICE_PORT");
  if (host.empty() || port.empty()) return std::nullopt;
  const fs::path account = "/var/run/secrets/kubernetes.io/serviceaccount";
  const bool is_ipv6 = host.contains(':');
  return Credentials{.server = is_ipv6 ? fmt::format("https://[{}]:{}", host, port)
                                       : fmt::format("https://{}:{}", host, port),
                     .authority = {.file = account / "ca.crt"},
                     .token_file = account / "token"};
}

}  // namespace

Result<std::optional<Credentials>> find_credentials(const CredentialSearch& search) {
  if (!search.kubeconfig.empty()) return load({search.kubeconfig}, search);
  if (search.as_kubectl) {
    ASSIGN_OR_RETURN(const std::vector<fs::path> files, files_of_kubectl());
    if (!files.empty()) return load(files, search);
  }
  if (!search.context.empty())
    return invalid("there is no kubeconfig in which to find the context {}", in_quotes(search.context));
  if (auto account = pod_account()) return account;
  if (!search.last_resort.empty() && may_exist(search.last_resort)) return load({search.last_resort}, search);
  return std::nullopt;
}

Result<Credentials> operator_credentials(const fs::path& kubeconfig, const std::string& context) {
  ASSIGN_OR_RETURN(const auto found,
                   find_credentials({.kubeconfig = kubeconfig, .context = context, .as_kubectl = true}));
  if (found) return *found;
  return invalid("expected --kubeconfig, KUBECONFIG or ~/.kube/config, since this is not a pod");
}

}  // namespace plimsoll::kube
