#include "agent/serving/web.h"

#include <httplib.h>

#include "cgroups/file.h"
#include "tests/unit/support/matchers.h"

namespace plimsoll {
namespace {

using ::testing::EndsWith;
using ::testing::StartsWith;

class Web : public ::testing::Test {
 protected:
  void start(const WebOptions& options) {
    // A port that was free a moment ago.
    socklen_t size = sizeof place_;
    {
      const cgroups::File probe(::socket(AF_INET, SOCK_STREAM, 0));
      if (probe.descriptor() < 0) FAIL() << "no socket";
      ASSERT_EQ(::bind(probe.descriptor(), place(), size), 0);
      ::getsockname(probe.descriptor(), place(), &size);
    }
    const auto measure = [](const httplib::Request& request, httplib::Response& response) {
      response.set_content(fmt::format("got {}", request.body.size()), "text/plain");
    };
    web_ = WebServer::start({"127.0.0.1", ntohs(place_.sin_port)}, options, [&](httplib::Server& server) {
             server.Get("/", measure).Post("/", measure);
           }).value();
  }

  cgroups::File send(const std::string& request, in_addr_t from = INADDR_LOOPBACK) {
    cgroups::File client(::socket(AF_INET, SOCK_STREAM, 0));
    if (client.descriptor() < 0) throw std::runtime_error("no socket");
    const sockaddr_in source{.sin_family = AF_INET, .sin_addr = {htonl(from)}};
    EXPECT_EQ(::bind(client.descriptor(), reinterpret_cast<const sockaddr*>(&source), sizeof source), 0);
    EXPECT_EQ(::connect(client.descriptor(), place(), sizeof place_), 0);
    ::send(client.descriptor(), request.data(), request.size(), MSG_NOSIGNAL);
    return client;
  }

  static std::string reply_to(const cgroups::File& client) {
    std::string reply(4096, '\0');
    std::size_t size = 0;
    for (ssize_t more = 0; (more = ::recv(client.descriptor(), &reply[size], reply.size() - size, 0)) > 0;)
      size += more;
    return reply.substr(0, size);
  }

  std::string ask(const std::string& request) { return reply_to(send(request)); }

 private:
  sockaddr* place() { return reinterpret_cast<sockaddr*>(&place_); }

  sockaddr_in place_{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  std::unique_ptr<WebServer> web_;
};

std::string head_of(std::size_t size) {
  std::string head = "GET / HTTP/1.1\r\n";
  while (head.size() + 200 < size) head += "A: " + std::string(95, 'a') + "\r\n";
  return head + "B: " + std::string(size - head.size() - 7, 'b') + "\r\n\r\n";
}

TEST_F(Web, TheLimitsOnSizeHoldExactly) {
  start({.largest_body = 100, .patience = 1min});
  EXPECT_THAT(ask(head_of(WebOptions::kLargestHead)), EndsWith("got 0"));
  EXPECT_THAT(ask(head_of(WebOptions::kLargestHead + 1)), StartsWith("HTTP/1.1 431"));
  EXPECT_THAT(ask(std::string(WebOptions::kLargestHead, 'G')), StartsWith("HTTP/1.1 431"));
  const std::string post = "POST / HTTP/1.1\r\n";
  EXPECT_THAT(ask(post + "Content-Length: 100\r\n\r\n" + std::string(100, 'b')), EndsWith("got 100"));
  EXPECT_THAT(ask(post + "Content-Length: 101\r\n\r\n" + std::string(101, 'b')), StartsWith("HTTP/1.1 413"));
  EXPECT_THAT(ask(post + "Transfer-Encoding: chunked\r\n\r\nffff\r\n" + std::string(100, 'b')),
              StartsWith("HTTP/1.1 400"));
}

TEST_F(Web, NoHeaderMultipliesTheWork) {
  start({.largest_body = 100, .patience = 1min});
  std::string ranges = "0-";
  while (ranges.size() < 8000) ranges += ",0-";
  EXPECT_THAT(ask("GET / HTTP/1.1\r\nRANGE: bytes=" + ranges + "\r\n\r\n"),
              AllOf(StartsWith("HTTP/1.1 200"), EndsWith("\r\n\r\ngot 0")));
  EXPECT_THAT(ask("POST / HTTP/1.1\r\nContent-Encoding: gzip\r\nContent-Length: 2\r\n\r\nzz"),
              EndsWith("got 2"));
  EXPECT_THAT(ask("GET / HTTP/1.1\r\nAccept-Encoding: gzip, br\r\n\r\n"),
              HasSubstr("Content-Encoding: gzip"));
}

TEST_F(Web, SlowClientsAreEndedAndDoNotKeepOthersOut) {
  start({.threads = 1, .requests_a_second = 1000, .patience = 300ms});
  std::vector<cgroups::File> slow(100);
  for (cgroups::File& client : slow) client = send("GET / HTTP/1.1\r\nA: ");
  const std::jthread trickle([&slow](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(20ms))
      ::send(slow.front().descriptor(), "a", 1, MSG_NOSIGNAL);
  });
  EXPECT_THAT(ask("GET / HTTP/1.1\r\n\r\n"), EndsWith("got 0"));
  EXPECT_THAT(reply_to(slow.back()), StartsWith("HTTP/1.1 408"));
}

TEST_F(Web, APeerOverItsRateIsRefusedAloneAndOnlyForASecond) {
  start({.requests_a_second = 1, .always_answered = {"GET /?vital "}, .patience = 1min});
  const std::string request = "GET / HTTP/1.1\r\n\r\n";
  EXPECT_THAT(ask(request), EndsWith("got 0"));
  for (int asked = 0; !ask(request).starts_with("HTTP/1.1 429"); ++asked) ASSERT_LT(asked, 20);
  EXPECT_THAT(ask("GET /?vital HTTP/1.1\r\n\r\n"), EndsWith("got 0"));
  EXPECT_THAT(reply_to(send(request, INADDR_LOOPBACK + 1)), EndsWith("got 0"));
  std::this_thread::sleep_for(1s);
  EXPECT_THAT(ask(request), EndsWith("got 0"));
}

TEST_F(Web, OnePeerCannotTakeAllTheThreadsOrTheWholeQueue) {
  start({.threads = 4, .patience = 1min});
  std::vector<cgroups::File> idle(WebOptions::kMostWaitingOfOnePeer + 10);
  for (cgroups::File& client : idle) client = send("", INADDR_LOOPBACK + 1);
  EXPECT_THAT(ask("GET / HTTP/1.1\r\n\r\n"), EndsWith("got 0"));
  // It was answered while the first of them still held a thread, and others had been turned away.
  const auto is_closed = [](const cgroups::File& client) {
    char letter = 0;
    return ::recv(client.descriptor(), &letter, 1, MSG_DONTWAIT) >= 0;
  };
  EXPECT_FALSE(is_closed(idle.front()));
  EXPECT_GE(std::ranges::count_if(idle, is_closed), 8);
}

}  // namespace
}  // namespace plimsoll
