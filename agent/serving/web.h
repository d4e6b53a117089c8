#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <thread>

#include "agent/settings/table.h"

namespace httplib {
class Server;
}

namespace plimsoll {

// An HTTP listener, which takes no request body unless its routes say so. It serves until it is destroyed.
class WebServer {
 public:
  using Routes = std::function<void(httplib::Server&)>;

  // Null for an address that is switched off.
  static Result<std::unique_ptr<WebServer>> start(const Address& address, int threads, const Routes& routes);
  // With a server of the caller's making, such as one for TLS.
  static Result<std::unique_ptr<WebServer>> start(const Address& address, int threads, const Routes& routes,
                                                  std::unique_ptr<httplib::Server> made);
  ~WebServer();

 private:
  explicit WebServer(std::unique_ptr<httplib::Server> server);

  const std::unique_ptr<httplib::Server> server_;
  std::atomic<bool> finished_ = false;
  std::jthread thread_;
};

struct Monitoring {
  std::function<std::string()> metrics;
  std::function<Status()> live;
  std::function<Status()> ready;
};

// /metrics, /healthz and /readyz.
Result<std::unique_ptr<WebServer>> serve_monitoring(const Address& address, const Monitoring& monitoring);

}  // namespace plimsoll
