#include "agent/aggregator/access/secrets.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <openssl/rand.h>

#include <nlohmann/json.hpp>

#include "agent/aggregator/access/certificates.h"
#include "agent/api/dial.h"
#include "agent/model/quantity.h"
#include "agent/serving/process.h"

namespace plimsoll::aggregator {
namespace {

using api::read_token;
using cgroups::Path;
using cgroups::read_file;

Result<Identity> read_identity(const Path& certificate, const Path& key) {
  Identity identity;
  ASSIGN_OR_RETURN(identity.certificate, read_file(certificate));
  ASSIGN_OR_RETURN(identity.key, read_file(key));
  const Result<WallTime> expiry = expiry_of(identity);
  if (!expiry.ok()) return within(certificate.string(), expiry.status());
  if (*expiry < WallClock::now()) return invalid("{} expired at {}", certificate.string(), to_text(*expiry));
  return identity;
}

Status write_identity(const Identity& identity, const Path& certificate, const Path& key) {
  RETURN_IF_ERROR(replace_file(key, identity.key));
  return replace_file(certificate, identity.certificate);
}

Result<Identity> own_authority(const Settings& settings, bool may_make) {
  const Path certificate = settings.state_dir / "ca.crt";
  const Path key = settings.state_dir / "ca.key";
  if (may_make && absl::IsNotFound(read_file(certificate).status())) {
    ASSIGN_OR_RETURN(const Identity made, make_authority("Plimsoll aggregator"));
    RETURN_IF_ERROR(write_identity(made, certificate, key));
  }
  return read_identity(certificate, key);
}

std::vector<std::string> own_names(const Settings& settings) {
  const std::string service = "plimsoll-aggregator." + settings.namespace_name;
  std::vector<std::string> names = {"localhost",
                                    "127.0.0.1",
                                    "::1",
                                    "plimsoll-aggregator",
                                    service,
                                    service + ".svc",
                                    service + ".svc.cluster.local"};
  if (const auto host = read_file("/proc/sys/kernel/hostname"); host.ok() && host->size() > 1)
    names.emplace_back(absl::StripAsciiWhitespace(*host));
  names.push_back(settings.listen.host);
  names.insert(names.end(), settings.tls_names.begin(), settings.tls_names.end());
  return names;
}

Result<std::string> operator_token(const Settings& settings) {
  if (!settings.operator_token_file.empty()) return read_token(settings.operator_token_file);
  const Path path = settings.state_dir / "operator-token";
  if (absl::IsNotFound(read_file(path).status())) {
    std::string random(24, '\0');
    if (RAND_bytes(reinterpret_cast<unsigned char*>(random.data()), static_cast<int>(random.size())) != 1)
      return absl::InternalError("cannot make a random token");
    RETURN_IF_ERROR(replace_file(path, absl::BytesToHexString(random) + "\n"));
  }
  return read_token(path);
}

}  // namespace

Status check_given_secrets(const Settings& settings) {
  if (settings.tls_certificate.empty() != settings.tls_key.empty())
    return invalid("tls-certificate and tls-key must be given together");
  if (!settings.tls_certificate.empty())
    RETURN_IF_ERROR(read_identity(settings.tls_certificate, settings.tls_key).status());
  if (!settings.operator_token_file.empty())
    RETURN_IF_ERROR(read_token(settings.operator_token_file).status());
  if (settings.client_ca.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::string authority, read_file(settings.client_ca));
  if (authority.contains("-----BEGIN CERTIFICATE-----")) return absl::OkStatus();
  return invalid("client-ca: {} holds no PEM certificate", settings.client_ca.string());
}

Result<Secrets> prepare_secrets(const Settings& settings) {
  ASSIGN_OR_RETURN(const Identity authority, own_authority(settings, /*may_make=*/true));
  Secrets secrets{settings.tls_certificate, settings.tls_key,
                  settings.client_ca.empty() ? settings.state_dir / "ca.crt" : settings.client_ca};
  if (secrets.certificate.empty()) {
    secrets.certificate = settings.state_dir / "server.crt";
    secrets.key = settings.state_dir / "server.key";
    secrets.own_authority = authority.certificate;
    ASSIGN_OR_RETURN(const Identity server, issue_for_server(authority, own_names(settings)));
    RETURN_IF_ERROR(write_identity(server, secrets.certificate, secrets.key));
  }
  ASSIGN_OR_RETURN(secrets.operator_token, operator_token(settings));
  return secrets;
}

Result<std::string> certify(const Settings& settings, const std::string& common_name) {
  if (!settings.client_ca.empty())
    return invalid("with client-ca set, that authority issues the certificates");
  const Result<Identity> authority = own_authority(settings, /*may_make=*/false);
  if (!authority.ok())
    return within("the aggregator must have run once with this state-dir", authority.status());
  ASSIGN_OR_RETURN(const Identity client, issue_for_client(*authority, common_name));
  return client.certificate + client.key;
}

Status publish_authority(kube::Http& api, const Settings& settings, const std::string& authority) {
  const std::string maps =
      fmt::format("/api/v1/namespaces/{}/configmaps", kube::escape(settings.namespace_name));
  const std::string body =
      nlohmann::json{{"metadata", {{"name", settings.ca_config_map}}}, {"data", {{"ca.crt", authority}}}}
          .dump();
  Status created = api.call({.method = "POST", .path = maps, .body = body}).status();
  if (!absl::IsAborted(created)) return created;
  // A trial from outside must not take the daemons' trust from the aggregator that runs in the cluster.
  if (!settings.kubeconfig.empty()) return absl::OkStatus();
  return api
      .call({.method = "PATCH", .path = maps + "/" + kube::escape(settings.ca_config_map), .body = body})
      .status();
}

}  // namespace plimsoll::aggregator
