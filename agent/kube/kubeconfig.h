#pragma once

#include <filesystem>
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

  bool operator==(const Credentials&) const = default;
};

// Those of the file's current context.
Result<Credentials> load_kubeconfig(const std::filesystem::path& path);

// Those of the pod that this process runs in, if it does.
std::optional<Credentials> in_cluster_credentials();

}  // namespace plimsoll::kube
