#pragma once

#include <httplib.h>

#include <thread>

#include "agent/kube/kubeconfig.h"

namespace plimsoll {

// An HTTP server on loopback. Add handlers to `http`, then call `start`.
class FakeApiServer {
 public:
  ~FakeApiServer() { http.stop(); }

  kube::Credentials start() {
    http.set_keep_alive_max_count(1);
    const int port = http.bind_to_any_port("127.0.0.1");
    thread_ = std::jthread([this] { http.listen_after_bind(); });
    while (!http.is_running()) std::this_thread::yield();
    return {.server = "http://127.0.0.1:" + std::to_string(port)};
  }

  httplib::Server http;

 private:
  std::jthread thread_;
};

}  // namespace plimsoll
