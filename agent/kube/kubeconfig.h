#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "agent/model/result.h"

namespace plimsoll::kube {

// PEM text, or the file that holds it. A file is read again for each new connection, so it may be rotated.
struct Pem {
  std::string text;
  std::filesystem::path file;

  bool operator==(const Pem&) const = default;
};

class CredentialPlugin;

struct Credentials {
  std::string server;
  // The name that the server's certificate must bear, if that is not the host in `server`.
  std::string server_name;
  std::string proxy;
  bool verify_server = true;
  Pem authority;
  Pem client_certificate;
  Pem client_key;
  std::string token;
  std::filesystem::path token_file;
  // If set, it gives the token or the certificate.
  std::shared_ptr<CredentialPlugin> plugin;
  // What to call the server in a message.
  std::string peer = "the API server";

  bool operator==(const Credentials&) const = default;
};

struct CredentialSearch {
  // If set, nothing else is tried.
  std::filesystem::path kubeconfig;
  // Unset: the current one.
  std::string context;
  // As kubectl does: try $KUBECONFIG or ~/.kube/config before the pod's account, and run `exec` plugins.
  bool as_kubectl = false;
  // A kubeconfig to try after the pod's account.
  std::filesystem::path last_resort;
};

// Nothing if no kubeconfig is found and this process is not in a pod.
Result<std::optional<Credentials>> find_credentials(const CredentialSearch& search);

// Those that kubectl would use with these flags, which may be empty. To find none is an error.
Result<Credentials> operator_credentials(const std::filesystem::path& kubeconfig, const std::string& context);

}  // namespace plimsoll::kube
