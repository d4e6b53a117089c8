#include "agent/aggregator/adapters/metrics_server.h"

#include <absl/strings/ascii.h>
#include <httplib.h>
#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>

#include "agent/aggregator/adapters/metrics_api.h"

namespace plimsoll::aggregator::adapters {
namespace {

constexpr int kThreads = 16;

FrontProxy::Headers headers_of(const httplib::Request& request) {
  FrontProxy::Headers headers;
  for (const auto& [name, value] : request.headers) headers.emplace(absl::AsciiStrToLower(name), value);
  return headers;
}

Result<Reply> respond(const MetricsServer::Parts& parts, const FrontProxy& proxy,
                      const httplib::Request& request) {
  ASSIGN_OR_RETURN(const nlohmann::json user, proxy.user_of(client_name(*request.ssl), headers_of(request)));
  const std::string watch = request.get_param_value("watch");
  if (request.method != "GET" || watch == "true" || watch == "1")
    return absl::UnimplementedError("metrics allow only get and list");
  // Open to every user, so that the API's availability rests on no review.
  if (auto reply = discover(request.path, request.get_header_value("Accept"))) return *std::move(reply);
  ASSIGN_OR_RETURN(const Question question,
                   parse_question(request.path, request.get_param_value("labelSelector"),
                                  request.get_param_value("fieldSelector")));
  RETURN_IF_ERROR(parts.gate.permit(user, question.act()));
  return answer(question, parts.mirror.read([&](const cluster::State& state) {
    return select(question, state, std::bind_front(&Fleet::live, &parts.fleet));
  }));
}

}  // namespace

MetricsServer::MetricsServer(Parts parts) : parts_(parts) {
  worker_.start("metrics-api", [this] { return step(); });
}

MetricsServer::~MetricsServer() {
  stopping_.request_stop();
  worker_.stop();
  if (const Status status = registration_.withdraw(); !status.ok())
    spdlog::warn("cannot withdraw the APIService of metrics.k8s.io: {}", message_of(status));
}

Status MetricsServer::listen(const FrontProxy& proxy) {
  if (authority_.key.empty()) {
    ASSIGN_OR_RETURN(authority_, make_authority(Registration::kName));
  }
  ASSIGN_OR_RETURN(const Identity identity, issue_for_server(authority_, {registration_.host()}));
  const auto secure = [&](SSL_CTX& context) {
    return present(context, identity) && demand_certificates(context, proxy.authorities);
  };
  const auto routes = [this, &proxy](httplib::Server& server) {
    // Here, no request's body is ever read.
    server.set_pre_routing_handler(
        [this, proxy](const httplib::Request& request, httplib::Response& response) {
          Result<Reply> reply = respond(parts_, proxy, request);
          if (!reply.ok()) reply = refusal(reply.status());
          response.status = reply->code;
          response.set_header("Content-Type", reply->type);
          response.body = std::move(reply->body);
          return httplib::Server::HandlerResponse::Handled;
        });
  };
  web_.reset();
  ASSIGN_OR_RETURN(
      web_, WebServer::start(parts_.settings.metrics_api_address,
                             {.threads = kThreads, .requests_a_second = 2000, .patience = 5s, .tls = secure},
                             routes));
  proxy_ = proxy;
  return absl::OkStatus();
}

// The proxy's authority may be replaced at any time.
Status MetricsServer::keep_listening() {
  if (!web_ && !parts_.mirror.is_listed()) return absl::UnknownError("the cluster is not listed yet");
  ASSIGN_OR_RETURN(const FrontProxy proxy, FrontProxy::fetch(parts_.api, stopping_.get_token()));
  return web_ && proxy == proxy_ ? absl::OkStatus() : listen(proxy);
}

Duration MetricsServer::step() {
  Status status = keep_listening();
  if (stopping_.stop_requested()) return Worker::kUntilPoked;
  status.Update(web_ ? registration_.keep(authority_.certificate, Clock::now()) : registration_.withdraw());
  in_use_ = status.ok();
  // Unknown is a step on the way, and no trouble yet.
  if (std::exchange(trouble_, status).code() != status.code() && !absl::IsUnknown(status)) {
    if (status.ok())
      spdlog::info("serving metrics.k8s.io on {}", parts_.settings.metrics_api_address.text());
    else
      spdlog::warn("not serving metrics.k8s.io: {}", message_of(status));
  }
  return absl::IsUnknown(status) ? 1s : 5s;
}

}  // namespace plimsoll::aggregator::adapters
