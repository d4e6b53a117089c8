#pragma once

// The aggregator's own certificates and token: those that the settings name, or else self-made ones that are
// kept in its state directory.

#include <filesystem>
#include <string>

#include "agent/aggregator/settings/settings.h"
#include "agent/kube/http.h"

namespace plimsoll::aggregator {

struct Secrets {
  std::filesystem::path certificate;
  std::filesystem::path key;
  std::filesystem::path client_authority;
  // The PEM that clients must trust. Empty if the certificate is not self-made.
  std::string own_authority;
  std::string operator_token;
};

// Reads the files that the settings name, and writes nothing.
Status check_given_secrets(const Settings& settings);
Result<Secrets> prepare_secrets(const Settings& settings);

// The certificate and then the key by which a daemon, or KEDA, proves that it has this name.
Result<std::string> certify(const Settings& settings, const std::string& common_name);

// As ca.crt in the ConfigMap that daemons mount.
Status publish_authority(kube::Http& api, const Settings& settings, const std::string& authority);

}  // namespace plimsoll::aggregator
