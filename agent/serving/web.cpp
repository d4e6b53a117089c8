#include "agent/serving/web.h"

#include <absl/strings/ascii.h>
#include <httplib.h>
#include <poll.h>
#include <spdlog/spdlog.h>

#include <span>

#include "agent/threads/pool.h"
#include "cgroups/file.h"

namespace plimsoll {
namespace {

// One connection. The library's own takes lines and headers of any size, for as long as bytes trickle in.
class BoundedStream final : public httplib::Stream {
 public:
  BoundedStream(int socket, Time deadline) : socket_(socket), deadline_(deadline) {}

  bool shake_hands(SSL_CTX& context) {
    tls_.reset(SSL_new(&context));
    return tls_ && SSL_set_fd(tls_.get(), socket_) == 1 &&
           persist(POLLIN, [this] { return SSL_accept(tls_.get()); }) == 1;
  }

  // Lets `largest_body` more bytes follow it. Returns the status line of a refusal, or null.
  const char* await_head(std::size_t largest_body) {
    std::size_t end = 0;
    while ((end = buffer_.find("\r\n\r\n")) == std::string::npos &&
           buffer_.size() < WebOptions::kLargestHead) {
      if (!fill()) return "408 Request Timeout";
    }
    if (end > WebOptions::kLargestHead - 4) return "431 Request Header Fields Too Large";
    allowance_ = end + 4 + largest_body;
    // Hidden from the library, which matches it by recursion and copies the reply for each range.
    const std::string head = absl::AsciiStrToLower(buffer_.substr(0, end));
    for (std::size_t at = 0; (at = head.find("\nrange:", at)) != std::string::npos;) buffer_[++at] = 'X';
    return nullptr;
  }

  bool begins_with_any(std::span<const std::string_view> starts) const {
    return std::ranges::any_of(starts, [this](std::string_view start) { return buffer_.starts_with(start); });
  }

  void finish() {
    if (tls_) SSL_shutdown(tls_.get());
    ::shutdown(socket_, SHUT_WR);
  }

  ssize_t read(char* data, std::size_t size) override {
    if (allowance_ == 0 || (taken_ == buffer_.size() && !fill())) return -1;
    const std::size_t count = buffer_.copy(data, std::min(size, allowance_), taken_);
    allowance_ -= count;
    taken_ += count;
    if (taken_ == buffer_.size()) buffer_.erase(0, std::exchange(taken_, 0));
    return static_cast<ssize_t>(count);
  }

  ssize_t write(const char* data, std::size_t size) override {
    if (!std::exchange(replying_, true)) deadline_ = Clock::now() + WebOptions::kLongestReply;
    for (std::size_t sent = 0; sent < size;) {
      const ssize_t more = persist(POLLOUT, [&]() -> ssize_t {
        return tls_ ? SSL_write(tls_.get(), data + sent, static_cast<int>(size - sent))
                    : ::send(socket_, data + sent, size - sent, MSG_NOSIGNAL);
      });
      if (more <= 0) return -1;
      sent += more;
    }
    return static_cast<ssize_t>(size);
  }

  bool is_readable() const override { return true; }
  bool is_writable() const override { return true; }
  void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  socket_t socket() const override { return socket_; }
  const SSL* tls() const { return tls_.get(); }

 private:
  bool fill() {
    std::array<char, 8192> chunk{};
    const ssize_t size = persist(POLLIN, [&]() -> ssize_t {
      return tls_ ? SSL_read(tls_.get(), chunk.data(), chunk.size())
                  : ::recv(socket_, chunk.data(), chunk.size(), 0);
    });
    if (size > 0) buffer_.append(chunk.data(), size);
    return size > 0;
  }

  // It tries once even after the deadline, so a request that waited behind slow ones is still answered.
  ssize_t persist(short event, const std::function<ssize_t()>& attempt) {
    for (;;) {
      if (tls_) ERR_clear_error();
      const ssize_t result = attempt();
      if (result >= 0) return result;
      if (tls_) {
        const int wish = SSL_get_error(tls_.get(), -1);
        if (wish != SSL_ERROR_WANT_READ && wish != SSL_ERROR_WANT_WRITE) return -1;
        event = wish == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT;
      } else if (errno != EAGAIN) {
        return -1;
      }
      const auto milliseconds_left = (deadline_ - Clock::now()) / 1ms;
      if (milliseconds_left <= 0) return -1;
      pollfd wanted{socket_, event};
      ::poll(&wanted, 1, static_cast<int>(milliseconds_left));
    }
  }

  const int socket_;
  Time deadline_;
  std::unique_ptr<SSL, decltype(&SSL_free)> tls_{nullptr, SSL_free};
  std::string buffer_;
  std::size_t taken_ = 0;
  std::size_t allowance_ = 0;
  bool replying_ = false;
};

std::string address_of_peer(int socket) {
  sockaddr_storage place{};
  socklen_t size = sizeof place;
  std::array<char, NI_MAXHOST> text{};
  auto* general = reinterpret_cast<sockaddr*>(&place);
  if (::getpeername(socket, general, &size) == 0)
    ::getnameinfo(general, size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
  return text.data();
}

void drop_costly_headers(httplib::Request& request) {
  // The library would inflate a body to any size, and take a multipart one apart by recursion.
  request.headers.erase("Content-Encoding");
  if (request.is_multipart_form_data()) request.headers.erase("Content-Type");
  // It would answer a browser with Brotli at its slowest, which takes far longer than making the page.
  const bool takes_gzip = request.get_header_value("Accept-Encoding").contains("gzip");
  request.headers.erase("Accept-Encoding");
  if (takes_gzip) request.set_header("Accept-Encoding", "gzip");
}

}  // namespace

class WebServer::Listener final : public httplib::Server {
 public:
  explicit Listener(const WebOptions& options)
      : largest_body_(options.largest_body),
        patience_(options.patience),
        requests_a_second_(options.requests_a_second),
        always_answered_(options.always_answered),
        threads_of_one_peer_(std::max(options.threads / 2, 2)),
        pool_(options.threads, SIZE_MAX) {
    set_payload_max_length(largest_body_).set_tcp_nodelay(true);
    // The library's own choice, SO_REUSEPORT, would silently share a busy port.
    set_socket_options([](int socket) {
      const int on = 1;
      ::setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    });
  }

  ~Listener() override { pool_.stop(); }

  bool secure(const std::function<bool(SSL_CTX&)>& prepare) {
    tls_.reset(SSL_CTX_new(TLS_server_method()));
    return tls_ && SSL_CTX_set_min_proto_version(tls_.get(), TLS1_2_VERSION) == 1 && prepare(*tls_);
  }

  // With the library's backlog of five, a burst would wait a second for TCP to try again.
  bool open(const Address& address) {
    if (!bind_to_port(address.host, address.port)) return false;
    listening_ = cgroups::File(svr_sock_);
    return ::listen(svr_sock_, WebOptions::kMostWaiting) == 0;
  }

  // The library's own loop ends for good at almost any error, such as a moment without memory.
  void accept_until(const std::stop_token& stop) {
    const std::stop_callback wake(stop, [this] { ::shutdown(listening_.descriptor(), SHUT_RDWR); });
    for (bool failing = false;;) {
      cgroups::File socket(
          ::accept4(listening_.descriptor(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
      if (stop.stop_requested()) return;
      if (!std::exchange(failing, !socket) && failing)
        spdlog::warn("{}", message_of(cgroups::errno_status("cannot accept a connection for now")));
      if (failing) {
        std::this_thread::sleep_for(20ms);
      } else {
        queue({std::move(socket), Clock::now() + patience_});
      }
    }
  }

 private:
  struct Connection {
    cgroups::File socket;
    Time deadline;
    bool over_rate = false;
  };
  // One address has at most half the threads and part of the queue, so its idle connections starve no other.
  struct Peer {
    std::deque<Connection> waiting;
    int threads = 0;
  };

  bool is_over_rate(const std::string& address) {
    if (const Time now = Clock::now(); now >= second_ends_) {
      second_ends_ = now + 1s;
      requests_this_second_.clear();
    }
    return ++requests_this_second_[address] > requests_a_second_;
  }

  void queue(Connection connection) {
    const std::string address = address_of_peer(connection.socket.descriptor());
    connection.over_rate = is_over_rate(address);
    // A handshake would cost more than most answers.
    if (connection.over_rate && tls_) return;
    const std::scoped_lock lock(mutex_);
    if (waiting_ >= WebOptions::kMostWaiting) return;
    Peer& peer = peers_[address];
    if (peer.waiting.size() >= WebOptions::kMostWaitingOfOnePeer) return;
    peer.waiting.push_back(std::move(connection));
    ++waiting_;
    if (peer.threads == threads_of_one_peer_) return;
    ++peer.threads;
    pool_.add([this, address] { serve_next(address); });
  }

  // Nothing, once the peer has no more use for this thread.
  std::optional<Connection> take_next(const std::string& address) {
    const std::scoped_lock lock(mutex_);
    Peer& peer = peers_[address];
    if (peer.waiting.empty()) {
      if (--peer.threads == 0) peers_.erase(address);
      return std::nullopt;
    }
    Connection connection = std::move(peer.waiting.front());
    peer.waiting.pop_front();
    --waiting_;
    return connection;
  }

  void serve_next(const std::string& address) {
    const std::optional<Connection> connection = take_next(address);
    if (!connection) return;
    BoundedStream stream(connection->socket.descriptor(), connection->deadline);
    if (!tls_ || stream.shake_hands(*tls_)) answer(stream, connection->over_rate);
    // Behind the other peers.
    pool_.add([this, address] { serve_next(address); });
  }

  void answer(BoundedStream& stream, bool over_rate) {
    const char* refusal = stream.await_head(largest_body_);
    if (over_rate && !stream.begins_with_any(always_answered_)) refusal = "429 Too Many Requests";
    if (refusal != nullptr) {
      const std::string reply =
          fmt::format("HTTP/1.1 {}\r\nConnection: close\r\nContent-Length: 0\r\n\r\n", refusal);
      stream.write(reply.data(), reply.size());
    } else {
      bool closed = false;
      process_request(stream, /*close_connection=*/true, closed, [&stream](httplib::Request& request) {
        request.ssl = stream.tls();
        // To grant it would be a first write, which moves the deadline.
        request.headers.erase("Expect");
        drop_costly_headers(request);
      });
    }
    stream.finish();
  }

  const std::size_t largest_body_;
  const Duration patience_;
  const int requests_a_second_;
  const std::vector<std::string_view> always_answered_;
  const int threads_of_one_peer_;
  std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> tls_{nullptr, SSL_CTX_free};
  cgroups::File listening_;
  // These two are the accepting thread's own.
  Time second_ends_;
  std::map<std::string, int> requests_this_second_;
  std::mutex mutex_;
  std::map<std::string, Peer> peers_;
  int waiting_ = 0;
  Pool pool_;
};

WebServer::WebServer(const WebOptions& options) : listener_(std::make_unique<Listener>(options)) {}

WebServer::~WebServer() = default;

Result<std::unique_ptr<WebServer>> WebServer::start(const Address& address, const WebOptions& options,
                                                    const Routes& routes) {
  if (address.host.empty()) return nullptr;
  std::unique_ptr<WebServer> web(new WebServer(options));
  Listener& listener = *web->listener_;
  if (options.tls && !listener.secure(options.tls))
    return absl::InternalError("its certificate, or the authority of its clients, is unusable");
  routes(listener);
  if (!listener.open(address)) return cgroups::errno_status("cannot listen on " + address.text());
  web->thread_ = std::jthread([&listener](const std::stop_token& stop) { listener.accept_until(stop); });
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
  // Kubelet's probes share an address with all else on the node, and a refusal would end in a restart.
  const WebOptions options{.always_answered = {"GET /healthz ", "GET /readyz "}};
  auto web = WebServer::start(address, options, [&](httplib::Server& server) {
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
