#include "agent/kube/selector.h"

#include <nlohmann/json.hpp>

#include "tests/unit/support/matchers.h"

namespace plimsoll::kube {
namespace {

const Labels kLabels = {{"app", "web"}, {"example.com/rank", "7"}, {"blank", ""}, {"in", "notin"}};

TEST(Selector, KnowsEveryOperator) {
  for (const char* text :
       {"", " ", "app", "app=web", "app == web", "app!=db", "tier!=db", "!tier", "blank=", "app in (db, web)",
        "app notin (db)", "tier notin (a,b)", "blank in ()", "blank in (a,)", "example.com/rank>6",
        "example.com/rank < 8", "in in (notin)", "app=web, !tier,blank"}) {
    EXPECT_TRUE(Selector::parse(text).value().matches(kLabels)) << text;
  }
  for (const char* text :
       {"tier", "!app", "app=db", "app=", "tier=", "app!=web", "app in (db)", "tier in (a)",
        "app notin (web)", "example.com/rank>7", "app>1", "tier<1", "app=web,tier"}) {
    EXPECT_FALSE(Selector::parse(text).value().matches(kLabels)) << text;
  }
}

TEST(Selector, RefusesWhatKubernetesDoes) {
  for (const char* text :
       {",", "app,", "=web", "app=web db", "app=a=b", "app in web", "app in (a", "app in (a b)", "app is (a)",
        "!app=web", "app>many", "-app", "a/b/c", "app=é", "app=(web)"}) {
    EXPECT_FALSE(Selector::parse(text).ok()) << text;
  }
  EXPECT_THAT(error_of(Selector::parse("app=" + std::string(64, 'x'))), HasSubstr("not a label's value"));
  EXPECT_THAT(error_of(Selector::parse(std::string(1 << 20, 'x'))), HasSubstr("at most"));
}

TEST(Selector, AnObjectMeansWhatItsTextDoes) {
  const auto from = [](const char* text) { return Selector::from_object(nlohmann::json::parse(text)); };
  EXPECT_EQ(from(R"({"matchLabels": {"app": "web"}, "matchExpressions": [
                       {"key": "tier", "operator": "NotIn", "values": ["a", "b"]},
                       {"key": "canary", "operator": "DoesNotExist"}]})")
                .value(),
            Selector::parse("app=web,tier notin (a,b),!canary").value());
  EXPECT_THAT(error_of(from(R"({"matchExpressions": [{"key": "a", "operator": "In"}]})")),
              HasSubstr("needs a value"));
  EXPECT_THAT(error_of(from(R"({"matchExpressions": [{"key": "a", "operator": "Gt"}]})")), HasSubstr("Gt"));
}

}  // namespace
}  // namespace plimsoll::kube
