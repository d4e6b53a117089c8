#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>

#include "agent/aggregator/settings/settings.h"
#include "agent/kube/http.h"

namespace plimsoll::aggregator {

// What a caller has shown.
struct Proof {
  // The header's value: "Bearer TOKEN", or from a browser "Basic" with the token as the password.
  std::string authorization;
  // Of a client certificate that TLS has verified.
  std::string common_name;
};

enum class Privilege { kRead, kPause };

// A daemon's certificate is named as kubelet's is.
inline constexpr std::string_view kNodePrefix = "system:node:";
inline constexpr const char* kKedaName = "plimsoll:keda";

// Decides who a caller is. It may ask the API server, and remembers its answers for a while. A failure is
// Unauthenticated, PermissionDenied or Unavailable. Safe to share between threads.
class Gate {
 public:
  // `api` is null with no cluster.
  Gate(const Settings& settings, const std::string& operator_token, kube::Http* api);
  ~Gate();

  // The one node that a daemon may speak for.
  Result<std::string> node_of(const Proof& proof);
  // The operator's name.
  Result<std::string> admit(const Proof& proof, Privilege privilege);
  // Whether the cluster lets a UserInfo do what ResourceAttributes describe. There must be a cluster.
  Status permit(const nlohmann::json& user, const nlohmann::json& act);

 private:
  struct State;
  const std::unique_ptr<State> state_;
};

}  // namespace plimsoll::aggregator
