#include <nlohmann/json.hpp>

#include "agent/aggregator/adapters/demand.h"
#include "agent/aggregator/adapters/front_proxy.h"
#include "agent/aggregator/adapters/metrics_api.h"
#include "agent/aggregator/adapters/registration.h"
#include "tests/unit/support/api_server.h"
#include "tests/unit/support/matchers.h"

namespace plimsoll::aggregator::adapters {
namespace {

class DemandTest : public testing::Test {
 protected:
  DemandTest() { state.namespaces["shop"].scalers["ScaledObject/web"].target = "StatefulSet/web"; }

  // A negative percentage stands for a pod that has not been measured.
  cluster::PodState& add(float throttled, const char* owner = "StatefulSet/web") {
    auto& pods = state.namespaces["shop"].pods;
    const std::string name = fmt::format("web-{}", pods.size());
    if (throttled >= 0) {
      v1::LivePod& usage = *live->usage.add_pods();
      usage.set_namespace_name("shop");
      usage.set_name(name);
      usage.add_containers()->set_name("idle");
      usage.add_containers()->set_throttled_percent(throttled);
    }
    return pods[name] = {
               .blueprint = std::make_shared<cluster::Blueprint>(cluster::Blueprint{.owner = owner}),
               .ready_since = WallTime{}};
  }

  void want(int replicas) { state.namespaces["shop"].controllers["StatefulSet/web"].replicas = replicas; }

  Result<Demand> demand(std::map<std::string, std::string> metadata = {}) {
    metadata.emplace("signal", "throttling");
    ASSIGN_OR_RETURN(const Trigger trigger, parse_trigger("shop", "web", metadata));
    return measure(trigger, state, [this](const std::string&) { return live; });
  }

  cluster::State state;
  std::shared_ptr<Live> live = std::make_shared<Live>();
};

TEST_F(DemandTest, SumsTheWorstContainerOfEachReplica) {
  add(30);
  add(50);
  add(90, "StatefulSet/db");
  add(90).terminating = true;
  EXPECT_EQ(demand()->total, 80);
  EXPECT_EQ(demand({{"container", "idle"}})->total, 0);
  EXPECT_TRUE(demand({{"activation", "39"}})->active);
  EXPECT_FALSE(demand({{"activation", "40%"}})->active);
}

TEST_F(DemandTest, PodsWithNoReadingNeitherAddReplicasNorTakeThem) {
  want(3);
  add(100);
  add(-1);
  add(100).ready_since.reset();
  EXPECT_EQ(demand({{"target", "20"}})->total, 100);
  EXPECT_EQ(demand({{"target", "50"}})->total, 150);
  EXPECT_EQ(demand({{"target", "20"}, {"container", "idle"}})->total, 40);
  // A rollout's surge, which never starts.
  add(-1).ready_since.reset();
  EXPECT_EQ(demand({{"target", "50"}})->total, 150);
}

TEST_F(DemandTest, NoReadingIsAnErrorAndNoPodStaysActive) {
  EXPECT_THAT(error_of(demand()), HasSubstr("no ready pod"));
  want(0);
  EXPECT_TRUE(demand()->active);
  EXPECT_FALSE(demand({{"activation", "0"}})->active);
  want(1);
  add(10);
  EXPECT_THAT(error_of(demand({{"signal", "cpu-stall"}})), HasSubstr("no ready pod"));
  EXPECT_THAT(error_of(demand({{"target", "0.2"}})), HasSubstr("percentage"));
  EXPECT_THAT(error_of(demand({{"signal", "cpu"}})), HasSubstr("cpu-stall"));
  EXPECT_EQ(error_of(demand({{"scalerAddress", "x"}, {"enableTLS", "true"}, {"unsafeSsl", "false"}})), "ok");
}

TEST(FrontProxy, UnescapesOnlyTheKeyOfAnExtra) {
  const FrontProxy proxy{
      .user_headers = {"x-user"}, .group_headers = {"x-group"}, .extra_prefixes = {"x-extra-"}};
  const auto user =
      proxy.user_of("proxy", {{"x-user", "a"}, {"x-group", "b"}, {"x-%67roup", "c"}, {"x-extra-d%2fe", "f"}});
  EXPECT_EQ(user->dump(), R"({"extra":{"d/e":["f"]},"groups":["b"],"username":"a"})");
}

TEST(MetricsApi, AsksForTheRightThatThePathNeeds) {
  const auto act = [](const std::string& path, const std::string& fields = "") {
    const auto question = parse_question("/apis/metrics.k8s.io/v1beta1/" + path, "", fields);
    if (!question.ok()) return std::to_string(refusal(question.status()).code);
    const std::map<std::string, std::string> asked = question->act();
    return fmt::format("{} {} {}/{}", asked.at("verb"), asked.at("resource"), asked.at("namespace"),
                       asked.at("name"));
  };
  EXPECT_EQ(act("pods"), "list pods /");
  EXPECT_EQ(act("namespaces/a/pods/b"), "get pods a/b");
  EXPECT_EQ(act("nodes", "metadata.name==n"), "list nodes /n");
  EXPECT_EQ(act("nodes", "metadata.name!=n"), "list nodes /");
  for (const char* path : {"", "pods/b", "namespaces/a", "namespaces/a/nodes", "nodes/n/log"})
    EXPECT_EQ(act(path), "404") << path;
  for (const char* fields : {"spec.nodeName=n", "metadata.name", "metadata.name!n"})
    EXPECT_EQ(act("pods", fields), "400") << fields;
}

TEST(Registration, IsWithdrawnForAWhileIfTheApiServerCannotReachIt) {
  std::string stored;
  FakeApiServer server;
  httplib::Server& routes = server.http;
  routes.Get(".*/clusterroles/.*", [](const auto&, auto& response) { response.body = "{}"; });
  routes.Get(".*/apiservices/.*", [&](const auto&, auto& response) {
    response.status = stored.empty() ? 404 : 200;
    response.body = stored;
  });
  routes.Post(".*/apiservices", [&](const auto& request, auto&) { stored = request.body; });
  routes.Delete(".*/apiservices/.*", [&](const auto&, auto&) { stored.clear(); });
  kube::Http api(server.start());
  Registration registration(api, "plimsoll");
  const auto exists_at = [&, start = Clock::now()](Duration time) {
    EXPECT_NE(error_of(registration.keep("PEM", start + time)), "ok");
    return !stored.empty();
  };
  EXPECT_TRUE(exists_at(0s));
  EXPECT_TRUE(exists_at(Registration::kPatience - 1s));
  EXPECT_FALSE(exists_at(Registration::kPatience));
  EXPECT_FALSE(exists_at(Registration::kRest));
  EXPECT_TRUE(exists_at(Registration::kPatience + Registration::kRest));

  stored.replace(stored.rfind(Registration::kName), 1, "another-");
  EXPECT_THAT(error_of(registration.keep("PEM", Clock::now() + 1h)), HasSubstr("kubectl patch"));
  EXPECT_EQ(error_of(registration.withdraw()), "ok");
  EXPECT_THAT(stored, HasSubstr("another-"));
}

}  // namespace
}  // namespace plimsoll::aggregator::adapters
