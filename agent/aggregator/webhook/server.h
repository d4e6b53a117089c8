#pragma once

#include <atomic>

#include "agent/aggregator/access/certificates.h"
#include "agent/aggregator/webhook/admission.h"
#include "agent/kube/http.h"
#include "agent/serving/web.h"
#include "agent/threads/worker.h"

namespace plimsoll::aggregator::webhook {

// Listens once its MutatingWebhookConfiguration exists, and keeps the API server trusting it. Its keys never
// leave memory.
class Server {
 public:
  struct Parts {
    kube::Http& api;
    Address address;
    std::string configuration;
    PodSizer size;
    std::function<void()> on_ready_change;
  };

  explicit Server(Parts parts) : parts_(std::move(parts)) {}
  ~Server() { stop(); }

  void start();
  void stop();

  // The API server has been told to call it.
  bool ready() const { return ready_; }

 private:
  Duration step();
  // False if the API server has only just been told.
  Result<bool> keep_registered();
  Status listen(const std::vector<std::string>& hosts);

  const Parts parts_;
  Identity authority_;
  std::vector<std::string> hosts_;
  Time renewal_;
  std::unique_ptr<WebServer> web_;
  std::atomic<bool> ready_ = false;
  Status trouble_;
  Worker worker_;
};

}  // namespace plimsoll::aggregator::webhook
