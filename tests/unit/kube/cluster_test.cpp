#include "agent/kube/cluster.h"

#include "agent/daemon/resize/execution.h"
#include "agent/resize/refusal.h"
#include "tests/unit/support/api_server.h"
#include "tests/unit/support/matchers.h"
#include "tests/unit/support/pods.h"
#include "tests/unit/support/scratch.h"

namespace plimsoll::kube {
namespace {

std::string pod_json(const std::string& name, int version) {
  return fmt::format(R"({{"metadata":{{"name":"{0}","uid":"{0}","resourceVersion":"{1}"}},"spec":{{}}}})",
                     name, version);
}

std::string event(const char* type, const std::string& object) {
  return fmt::format(R"({{"type":"{}","object":{}}})", type, object) + "\n";
}

std::string page(const std::string& metadata, const std::string& items) {
  return fmt::format(R"({{"metadata":{},"items":[{}]}})", metadata, items);
}

// Watches a server that gives `replies` in turn, and returns what was asked and what was seen, in order.
std::vector<std::string> transcript_of(const std::vector<std::pair<int, std::string>>& replies) {
  Shared<std::vector<std::string>> transcript;
  const auto note = [&transcript](std::string line) {
    transcript.write([&line](auto& lines) { lines.push_back(line); });
  };
  std::stop_source stop;
  std::atomic<std::size_t> served = 0;
  FakeApiServer server;
  server.http.Get("/api/v1/pods", [&](const httplib::Request& request, httplib::Response& response) {
    EXPECT_EQ(request.get_param_value("fieldSelector"), "spec.nodeName=node");
    note(fmt::format("{} {}{}", request.has_param("watch") ? "watch" : "list",
                     request.get_param_value("resourceVersion"), request.get_param_value("continue")));
    if (const std::size_t turn = served++; turn < replies.size()) {
      response.status = replies[turn].first;
      response.body = replies[turn].second;
    } else {
      stop.request_stop();
    }
  });
  Cluster(server.start(), "node")
      .watch_pods({.replaced = [&](const Pods& pods) { note(fmt::format("have {}", pods.size())); },
                   .changed = [&](const Pod& pod,
                                  bool deleted) { note((deleted ? "deleted " : "changed ") + pod.name); },
                   .health =
                       [&](const Status& status) {
                         if (!status.ok()) note("trouble");
                       }},
                  stop.get_token());
  return transcript.get();
}

TEST(Watch, PagesThenResumesFromTheLastVersionSeen) {
  EXPECT_THAT(transcript_of({{200, page(R"({"continue":"a b&"})", pod_json("a", 1))},
                             {200, page(R"({"resourceVersion":"5"})", pod_json("b", 2))},
                             {200, event("ADDED", pod_json("c", 6)) + event("DELETED", pod_json("a", 7)) +
                                       event("BOOKMARK", R"({"metadata":{"resourceVersion":"9"}})")},
                             {500, "down"}}),
              ElementsAre("list 0", "list a b&", "have 2", "watch 5", "changed c", "deleted a", "watch 9",
                          "trouble", "watch 9"));
}

TEST(Watch, ListsAfreshWhenItsVersionHasExpired) {
  EXPECT_THAT(transcript_of({{200, page(R"({"resourceVersion":"5"})", pod_json("a", 1))},
                             {200, event("ERROR", R"({"code":410})")},
                             {200, page(R"({"resourceVersion":"8"})", "")}}),
              ElementsAre("list 0", "have 1", "watch 5", "list ", "have 0", "watch 8"));
}

TEST(Watch, ABrokenListingReplacesNothing) {
  EXPECT_THAT(transcript_of({{200, R"({"items":[)" + pod_json("a", 1)}}),
              ElementsAre("list 0", "trouble", "list 0"));
}

TEST(Http, FollowsARotatedTokenAndReadsRetryAfter) {
  const Scratch scratch;
  FakeApiServer server;
  server.http.Get("/", [](const httplib::Request& request, httplib::Response& response) {
    response.body = request.get_header_value("Authorization");
    response.set_header("Retry-After", "7");
  });
  Credentials credentials = server.start();
  credentials.token_file = scratch.write("token", "old\n");
  Http http(credentials);
  EXPECT_EQ(*http.call({.path = "/"}), "Bearer old");
  scratch.write("token", "new");
  EXPECT_EQ(*http.call({.path = "/"}), "Bearer new");
  EXPECT_EQ(http.send({.path = "/"})->retry_after, 7s);
}

TEST(Cluster, OnlyThrottlingIsNoRefusalOfAnEviction) {
  for (const auto& [code, body, retry_after, refused] :
       std::vector<std::tuple<int, std::string, std::string, bool>>{{429, "DisruptionBudget", "10", true},
                                                                    {429, "a webhook", "", true},
                                                                    {500, "two budgets", "", true},
                                                                    {429, "slow down", "1", false}}) {
    FakeApiServer server;
    server.http.Post(
        "/api/v1/namespaces/shop/pods/web/eviction",
        [code = code, body = body, wait = retry_after](const auto&, httplib::Response& response) {
          response.status = code;
          response.body = body;
          if (!wait.empty()) response.set_header("Retry-After", wait);
        });
    EXPECT_EQ(absl::IsFailedPrecondition(Cluster(server.start(), "node").evict(pod_with({}), 30s, false)),
              refused)
        << body;
  }
}

TEST(Cluster, RefusalsOfAResizeHaveTheirReason) {
  for (const auto& [code, message, reason] : std::vector<std::tuple<int, std::string, std::string>>{
           {404, "the server could not find the requested resource", "Unsupported"},
           {403, "exceeded quota", "Denied"},
           {429, "slow down", "Unavailable"}}) {
    FakeApiServer server;
    server.http.Patch("/api/v1/namespaces/shop/pods/web/resize",
                      [code = code, message = message](const auto&, httplib::Response& response) {
                        response.status = code;
                        response.body = fmt::format(R"({{"message":"{}"}})", message);
                      });
    const auto answer =
        Cluster(server.start(), "node").resize(pod_with({}), {{"app", kBurstableSize}}, /*dry_run=*/true);
    EXPECT_EQ(resize::reason_of(daemon::as_refusal(answer.status())), reason);
  }
}

TEST(Http, AReplyPastALimitIsRefusedByName) {
  const auto outcome = [](const std::string& body) {
    FakeApiServer server;
    server.http.Get("/",
                    [&body](const httplib::Request&, httplib::Response& response) { response.body = body; });
    return error_of(Http(server.start()).call({.path = "/", .timeout = 1min}));
  };
  EXPECT_EQ(outcome(std::string(Http::kDeepestReply, '[') + R"("[\"[")"), "ok");
  EXPECT_THAT(outcome(std::string(Http::kDeepestReply + 1, '[')), HasSubstr("limit of 10100 levels"));
  EXPECT_EQ(outcome(std::string(Http::kLargestReply, ' ')), "ok");
  EXPECT_THAT(outcome(std::string(Http::kLargestReply + 1, ' ')), HasSubstr("limit of 64 MiB"));
}

}  // namespace
}  // namespace plimsoll::kube
