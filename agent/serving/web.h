#pragma once

#include <functional>
#include <memory>
#include <thread>
#include <vector>

#include "agent/settings/table.h"

namespace httplib {
class Server;
}
struct ssl_ctx_st;

namespace plimsoll {

struct WebOptions {
  // The request line and the headers together.
  static constexpr std::size_t kLargestHead = 32 << 10;
  // Connections that wait for a thread. More are closed at once.
  static constexpr int kMostWaiting = 512;
  static constexpr std::size_t kMostWaitingOfOnePeer = 256;
  // For the client to take its reply.
  static constexpr Duration kLongestReply = 30s;

  int threads = 2;
  // From one address. Each scrape of a daemon costs its guard a pass.
  int requests_a_second = 100;
  // The start of requests that are answered whatever the rate.
  std::vector<std::string_view> always_answered;
  std::size_t largest_body = 0;
  // From the connection until the whole request has come.
  Duration patience = 2s;
  // If set, it speaks TLS. This gives the context its certificates, or returns false.
  std::function<bool(ssl_ctx_st&)> tls;
};

// An HTTP listener that answers one request on each connection, until it is destroyed.
class WebServer {
 public:
  using Routes = std::function<void(httplib::Server&)>;

  // Null for an address that is switched off.
  static Result<std::unique_ptr<WebServer>> start(const Address& address, const WebOptions& options,
                                                  const Routes& routes);
  ~WebServer();

 private:
  class Listener;

  explicit WebServer(const WebOptions& options);

  const std::unique_ptr<Listener> listener_;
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
