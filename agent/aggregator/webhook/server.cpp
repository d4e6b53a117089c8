#include "agent/aggregator/webhook/server.h"

#include <httplib.h>
#include <spdlog/spdlog.h>

namespace plimsoll::aggregator::webhook {
namespace {

// The API server takes no larger object.
constexpr std::size_t kLargestReview = 4 << 20;
constexpr const char* kPath = "/size";

}  // namespace

void Server::start() {
  if (!parts_.address.host.empty()) worker_.start("webhook", [this] { return step(); });
}

void Server::stop() {
  worker_.stop();
  web_.reset();
}

Status Server::listen(const std::vector<std::string>& hosts) {
  ASSIGN_OR_RETURN(const Identity identity, issue_for_server(authority_, hosts));
  const WebOptions options{.threads = 8,
                           .requests_a_second = 2000,
                           .largest_body = kLargestReview,
                           .patience = 5s,
                           .tls = [&identity](SSL_CTX& context) { return present(context, identity); }};
  const auto routes = [this](httplib::Server& server) {
    server.Post(kPath, [this](const httplib::Request& request, httplib::Response& response) {
      const Result<std::string> answer = answer_review(request.body, parts_.size);
      response.status = answer.ok() ? 200 : 400;
      response.set_content(answer.value_or(message_of(answer.status())),
                           answer.ok() ? "application/json" : "text/plain");
    });
  };
  web_.reset();
  ASSIGN_OR_RETURN(web_, WebServer::start(parts_.address, options, routes));
  hosts_ = hosts;
  return absl::OkStatus();
}

Result<bool> Server::keep_registered() {
  if (Clock::now() >= renewal_) {
    ASSIGN_OR_RETURN(authority_, make_authority("plimsoll-webhook"));
    renewal_ = Clock::now() + kCertificateLife / 2;
    hosts_.clear();
  }
  const std::string path = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/" +
                           kube::escape(parts_.configuration);
  ASSIGN_OR_RETURN(const Registration registration,
                   read_registration(parts_.api.call({.path = path}), authority_.certificate));
  if (registration.hosts.empty())
    return absl::NotFoundError("its MutatingWebhookConfiguration has no webhook");
  if (!web_ || registration.hosts != hosts_) RETURN_IF_ERROR(listen(registration.hosts));
  if (registration.patch.empty()) return true;
  RETURN_IF_ERROR(parts_.api.call({.method = "PATCH", .path = path, .body = registration.patch}).status());
  return false;
}

Duration Server::step() {
  const Result<bool> registered = keep_registered();
  const Status before = std::exchange(trouble_, registered.status());
  if (!trouble_.ok() && before.code() != trouble_.code())
    spdlog::warn("the webhook sizes no pods: {}", message_of(trouble_));
  const bool ready = registered.value_or(false);
  if (ready_.exchange(ready) != ready) {
    if (ready) spdlog::info("the webhook is registered, and listens on {}", parts_.address.text());
    parts_.on_ready_change();
  }
  // API servers take a moment to see a new bundle.
  return registered.ok() && !ready ? 1s : 5s;
}

}  // namespace plimsoll::aggregator::webhook
