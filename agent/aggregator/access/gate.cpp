#include "agent/aggregator/access/gate.h"

#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <openssl/sha.h>

#include <array>
#include <map>

#include "agent/kube/json.h"
#include "agent/model/text.h"
#include "agent/threads/worker.h"

namespace plimsoll::aggregator {
namespace {

using kube::at;
using nlohmann::json;
using Digest = std::array<unsigned char, SHA256_DIGEST_LENGTH>;

// A token for this audience is of no use against the API server.
constexpr const char* kAudience = "plimsoll";
constexpr const char* kNodeExtra = "authentication.kubernetes.io/node-name";
constexpr std::size_t kLongestHeader = 8 << 10;
constexpr Duration kAnswerHolds = 10s;
constexpr std::size_t kMostAnswers = 1000;

// Comparing digests tells a stopwatch nothing about the token.
Digest digest_of(const std::string& token) {
  Digest digest{};
  SHA256(reinterpret_cast<const unsigned char*>(token.data()), token.size(), digest.data());
  return digest;
}

Result<std::string> token_in(const std::string& header) {
  std::string token;
  if (absl::StartsWithIgnoreCase(header, "Bearer ")) token = header.substr(7);
  if (absl::StartsWithIgnoreCase(header, "Basic ") && absl::Base64Unescape(header.substr(6), &token))
    token.erase(0, token.find(':') + 1);
  absl::StripAsciiWhitespace(&token);
  if (token.empty()) return absl::UnauthenticatedError("no token was shown");
  if (header.size() > kLongestHeader || !std::ranges::all_of(token, absl::ascii_isgraph))
    return absl::UnauthenticatedError("the token is not valid");
  return token;
}

// The review's status.
Result<json> review(kube::Http& api, const char* path, const json& spec) {
  const auto body = api.call({.method = "POST", .path = path, .body = kube::encode({{"spec", spec}})});
  if (!body.ok()) return absl::UnavailableError("cannot check the caller: " + message_of(body.status()));
  json reply = json::parse(*body, nullptr, /*allow_exceptions=*/false);
  if (!reply.contains("status") || !reply["status"].is_object())
    return absl::UnavailableError("cannot check the caller: the API server's review has no status");
  return std::move(reply["status"]);
}

// Kubernetes' UserInfo, with a username.
Result<json> user_of(kube::Http* api, const std::string& token) {
  if (api == nullptr) return absl::UnauthenticatedError("the token is not valid");
  ASSIGN_OR_RETURN(const json status, review(*api, "/apis/authentication.k8s.io/v1/tokenreviews",
                                             {{"token", token}, {"audiences", json::array({kAudience})}}));
  json user = at(status, {"user"});
  if (at(status, {"authenticated"}) != true || at(status, {"audiences"}) != json::array({kAudience}) ||
      !at(user, {"username"}).is_string()) {
    return absl::UnauthenticatedError(fmt::format("the token is not valid for the audience {}", kAudience));
  }
  return user;
}

// Gives the user's name.
Result<std::string> authorize(kube::Http& api, const json& user, const json& act) {
  std::string name = kube::text_at(user, {"username"});
  ASSIGN_OR_RETURN(const json status, review(api, "/apis/authorization.k8s.io/v1/subjectaccessreviews",
                                             {{"user", name},
                                              {"uid", at(user, {"uid"})},
                                              {"groups", at(user, {"groups"})},
                                              {"extra", at(user, {"extra"})},
                                              {"resourceAttributes", act}}));
  if (at(status, {"allowed"}) == true) return name;
  return absl::PermissionDeniedError(fmt::format(
      "{} may not {} the resource {} in the API group {}", in_quotes(name), kube::text_at(act, {"verb"}),
      kube::text_at(act, {"resource"}), kube::text_at(act, {"group"})));
}

// The API server's recent answers.
class Answers {
 public:
  Result<std::string> to(const std::string& question, const std::function<Result<std::string>()>& ask) {
    const Digest key = digest_of(question);
    Answer answer =
        known_.read([&](const auto& known) { return known.contains(key) ? known.at(key) : Answer{}; });
    if (Clock::now() < answer.until) return answer.name;
    answer = {ask(), Clock::now() + kAnswerHolds};
    known_.write([&](auto& known) {
      if (known.size() >= kMostAnswers) known.clear();
      if (!absl::IsUnavailable(answer.name.status())) known[key] = answer;
    });
    return answer.name;
  }

 private:
  struct Answer {
    Result<std::string> name = absl::UnknownError("");
    Time until;
  };
  Shared<std::map<Digest, Answer>> known_;
};

}  // namespace

struct Gate::State {
  std::string daemon_user;
  Digest operator_token;
  kube::Http* api;
  Answers about_tokens;
  Answers about_users;
};

Gate::Gate(const Settings& settings, const std::string& operator_token, kube::Http* api)
    : state_(new State{fmt::format("system:serviceaccount:{}:{}", settings.namespace_name,
                                   settings.daemon_service_account),
                       digest_of(operator_token), api}) {}

Gate::~Gate() = default;

Result<std::string> Gate::node_of(const Proof& proof) {
  if (proof.common_name.starts_with(kNodePrefix) && proof.common_name != kNodePrefix)
    return proof.common_name.substr(kNodePrefix.size());
  if (proof.authorization.empty()) {
    return absl::UnauthenticatedError(
        fmt::format("a daemon needs a service-account token, or a certificate for {}NAME", kNodePrefix));
  }
  ASSIGN_OR_RETURN(const std::string token, token_in(proof.authorization));
  ASSIGN_OR_RETURN(const json user, user_of(state_->api, token));
  if (user["username"] != state_->daemon_user) {
    return absl::PermissionDeniedError(fmt::format("the token is of {}, and daemons run as {}",
                                                   in_quotes(user["username"].get<std::string>()),
                                                   state_->daemon_user));
  }
  const json& nodes = at(user, {"extra", kNodeExtra});
  if (!nodes.is_array() || nodes.size() != 1 || !nodes[0].is_string())
    return absl::PermissionDeniedError("the token names no node; it must be bound to a pod or to a node");
  return nodes[0].get<std::string>();
}

Result<std::string> Gate::admit(const Proof& proof, Privilege privilege) {
  ASSIGN_OR_RETURN(const std::string token, token_in(proof.authorization));
  if (digest_of(token) == state_->operator_token) return "the holder of the operator's token";
  const char* verb = privilege == Privilege::kRead ? "get" : "update";
  return state_->about_tokens.to(fmt::format("{} {}", verb, token), [&]() -> Result<std::string> {
    ASSIGN_OR_RETURN(const json user, user_of(state_->api, token));
    return authorize(*state_->api, user, {{"group", "plimsoll.io"}, {"resource", "fleet"}, {"verb", verb}});
  });
}

Status Gate::permit(const json& user, const json& act) {
  const auto ask = [&] { return authorize(*state_->api, user, act); };
  return state_->about_users.to(kube::encode(user) + kube::encode(act), ask).status();
}

}  // namespace plimsoll::aggregator
