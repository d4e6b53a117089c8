#include <regex>

#include "agent/aggregator/prometheus/queries.h"
#include "tests/unit/support/matchers.h"

namespace plimsoll::aggregator::prometheus {
namespace {

bool owns(const std::string& workload, const std::string& pod) {
  return std::regex_match(pod, std::regex(pod_pattern(workload)));
}

TEST(Prometheus, KnowsAWorkloadsPodsByName) {
  EXPECT_TRUE(owns("Deployment/web", "web-7d9f8b6c54-x2k4q"));
  EXPECT_TRUE(owns("Rollout/web", "web-7d9f8b6c54-x2k4q"));
  EXPECT_TRUE(owns("CronJob/web", "web-29310480-x2k4q"));
  EXPECT_TRUE(owns("DaemonSet/web", "web-x2k4q"));
  EXPECT_TRUE(owns("StatefulSet/web", "web-12"));
  EXPECT_FALSE(owns("Deployment/web", "web-backend-x2k4q"));
  EXPECT_FALSE(owns("Deployment/web", "web-db-x2k4q"));
  EXPECT_FALSE(owns("StatefulSet/a.b", "a-b-0"));
  for (std::size_t length = 40; length < 64; ++length) {
    const std::string name(length, 'a');
    EXPECT_TRUE(owns("Deployment/" + name, (name + "-7d9f8b6c54-").substr(0, 58) + "x2k4q")) << length;
  }
}

TEST(Prometheus, NamesStayInsideTheirQuotes) {
  EXPECT_THAT(queries_for({"a\"} or up{", "Pod/b|c", "d\\"}, "cluster=\"east\"").memory,
              HasSubstr(R"({namespace="a\"} or up{",pod=~"b\\|c",container="d\\",cluster="east"})"));
}

TEST(Prometheus, JoinsAnswersByTimeAndRefusesOtherText) {
  const auto answer = [](const std::string& values) {
    return R"({"data":{"result":[{"values":[)" + values + "]}]}}";
  };
  const auto samples = samples_in({.cpu = answer(R"([300,"0.5"],[600,"NaN"])"),
                                   .throttled = answer(R"([300,"0.25"],[900,"1"])"),
                                   .memory = answer(R"([600,"1024"])")})
                           .value();
  ASSERT_EQ(samples.size(), 2);
  EXPECT_EQ(samples[0].cpu_cores, 0.5);
  EXPECT_EQ(samples[0].throttled, 0.25);
  EXPECT_FALSE(samples[1].cpu_cores);
  EXPECT_EQ(samples[1].memory_peak, 1_KiB);
  EXPECT_THAT(error_of(samples_in({.cpu = "<html>Sign in"})), HasSubstr("not an answer of Prometheus"));
}

}  // namespace
}  // namespace plimsoll::aggregator::prometheus
