#include "agent/aggregator/webhook/server.h"

#include <httplib.h>
#include <spdlog/spdlog.h>

namespace plimsoll::aggregator::webhook {
namespace {

// The API server takes no larger object.
constexpr std::size_t kLargestReview = 4 << 20;
constexpr int kThreads = 8;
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
  auto secure = std::make_unique<httplib::SSLServer>(
      [&identity](SSL_CTX& context) { return present(context, identity); });
  if (!secure->is_valid()) return absl::InternalError("its certificate is unusable");
  const auto routes = [this](httplib::Server& server) {
    server.set_payload_max_length(kLargestReview);
    // The library would read a chunked or compressed body of any length, even for a path that it lacks.
    server.set_pre_routing_handler([](const httplib::Request& request, httplib::Response& response) {
      using Verdict = httplib::Server::HandlerResponse;
      if (request.method == "POST" && request.path == kPath && !request.is_multipart_form_data())
        return Verdict::Unhandled;
      response.status = 404;
      return Verdict::Handled;
    });
    server.Post(kPath, [this](const httplib::Request&, httplib::Response& response,
                              const httplib::ContentReader& read) {
      std::string body;
      const bool whole = read([&body](const char* data, std::size_t size) {
        return body.append(data, size).size() <= kLargestReview;
      });
      const Result<std::string> answer =
          whole ? answer_review(body, parts_.size)
                : invalid("expected a review of at most {} bytes", kLargestReview);
      response.status = answer.ok() ? 200 : 400;
      response.set_content(answer.value_or(message_of(answer.status())),
                           answer.ok() ? "application/json" : "text/plain");
    });
  };
  web_.reset();
  ASSIGN_OR_RETURN(web_, WebServer::start(parts_.address, kThreads, routes, std::move(secure)));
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
