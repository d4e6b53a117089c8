#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "agent/kube/kubeconfig.h"
#include "agent/model/result.h"
#include "agent/model/units.h"

namespace plimsoll::kube {

struct Request {
  const char* method = "GET";
  // With its query, already escaped.
  std::string path;
  // JSON. A PATCH is a strategic merge patch, or with `plain_merge` one that custom resources accept too.
  std::string body;
  bool plain_merge = false;
  Duration timeout = 5s;
  // If set, it is called when a successful reply begins.
  std::function<void()> on_open;
  // If set, it is given each line of a successful reply as it arrives, and returns false to end the request.
  std::function<bool(std::string_view)> on_line;
  std::stop_token stop;
};

struct Response {
  long code = 0;
  std::string body;
  Duration retry_after{};
};

// Authenticated requests to the API server over reused connections. Safe to share between threads.
class Http {
 public:
  // A reply or a streamed line above either of these is an error.
  static constexpr std::size_t kLargestReply = 64 << 20;
  // The API server stores objects of up to 10,000 levels, and one of those must not stop a listing.
  static constexpr int kDeepestReply = 10'100;

  explicit Http(Credentials credentials);
  ~Http();

  const std::string& server() const { return credentials_.server; }

  // Fails only where there is no HTTP reply.
  Result<Response> send(const Request& request);

  // The body of a 2xx reply. Any other reply is a failure, in the server's own words.
  Result<std::string> call(const Request& request);

 private:
  class Connection;

  Result<Response> send_once(const Request& request);

  const Credentials credentials_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Connection>> idle_;
};

// OK for 2xx. Refusals that a retry will not mend are NotFound, PermissionDenied or InvalidArgument.
Status status_of(const Response& response, std::string_view peer = "the API server");

// For a path segment or a query value.
std::string escape(std::string_view text);

// The name or IP address in a URL. Empty if there is none.
std::string host_in(const std::string& url);

}  // namespace plimsoll::kube
