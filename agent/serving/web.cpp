#include "agent/serving/web.h"

#include <httplib.h>

#include "cgroups/file.h"

namespace plimsoll {

WebServer::WebServer(std::unique_ptr<httplib::Server> server) : server_(std::move(server)) {}

WebServer::~WebServer() {
  // A stop before the listener has begun would be lost.
  while (thread_.joinable() && !finished_ && !server_->is_running()) std::this_thread::yield();
  server_->stop();
}

Result<std::unique_ptr<WebServer>> WebServer::start(const Address& address, int threads,
                                                    const Routes& routes) {
  return start(address, threads, routes, std::make_unique<httplib::Server>());
}

Result<std::unique_ptr<WebServer>> WebServer::start(const Address& address, int threads, const Routes& routes,
                                                    std::unique_ptr<httplib::Server> made) {
  if (address.host.empty()) return nullptr;
  std::unique_ptr<WebServer> web(new WebServer(std::move(made)));
  httplib::Server& server = *web->server_;
  server.new_task_queue = [threads] { return new httplib::ThreadPool(threads); };
  server.set_keep_alive_max_count(1).set_keep_alive_timeout(1).set_read_timeout(2).set_payload_max_length(0);
  // The library's own choice, SO_REUSEPORT, would silently share a busy port.
  server.set_socket_options([](int socket) {
    const int on = 1;
    ::setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  });
  routes(server);
  if (!server.bind_to_port(address.host, address.port))
    return cgroups::errno_status("cannot listen on " + address.text());
  web->thread_ = std::jthread([self = web.get()] {
    self->server_->listen_after_bind();
    self->finished_ = true;
  });
  return web;
}

Result<std::unique_ptr<WebServer>> serve_monitoring(const Address& address, const Monitoring& monitoring) {
  const auto answer_with = [](const std::function<Status()>& check) {
    return [check](const httplib::Request&, httplib::Response& response) {
      const Status status = check();
      response.status = status.ok() ? 200 : 503;
      response.set_content(status.ok() ? "ok\n" : message_of(status) + "\n", "text/plain");
    };
  };
  auto web = WebServer::start(address, 2, [&](httplib::Server& server) {
    server.Get("/metrics",
               [render = monitoring.metrics](const httplib::Request&, httplib::Response& response) {
                 response.set_content(render(), "text/plain; version=0.0.4");
               });
    server.Get("/healthz", answer_with(monitoring.live));
    server.Get("/readyz", answer_with(monitoring.ready));
  });
  if (!web.ok()) return within("metrics-address", web.status());
  return web;
}

}  // namespace plimsoll
