#include "agent/cli/render.h"
#include "agent/cli/render_journal.h"
#include "agent/cli/resize_options.h"
#include "tests/unit/support/matchers.h"

namespace plimsoll::cli {
namespace {

TEST(ResizeOptions, BecomeARequest) {
  const auto request = to_request({.pod = "shop/web", .requests = "cpu=0.5", .limits = "memory=1Gi"});
  EXPECT_EQ(request->requests().cpu_millicores(), 500);
  EXPECT_FALSE(request->requests().has_memory_bytes());
  EXPECT_EQ(request->limits().memory_bytes(), 1 << 30);
}

TEST(ResizeOptions, CommonSlipsAreNamed) {
  EXPECT_THAT(error_of(to_request({.pod = "web", .limits = "cpu=1"})), HasSubstr("NAMESPACE/POD"));
  EXPECT_THAT(error_of(to_request({.pod = "shop/web"})), HasSubstr("--from-vpa"));
  EXPECT_THAT(error_of(to_request({.pod = "shop/web", .limits = "mem=1Gi"})),
              HasSubstr("--limits: expected cpu or memory"));
  EXPECT_THAT(error_of(to_request({.pod = "shop/web", .requests = "memory=512m"})),
              HasSubstr("such as 256Mi"));
}

TEST(Render, RankIsAlignedAndNamesStayText) {
  v1::PodsReply reply;
  reply.add_pods()->set_pod("a/\x1b[2J");
  reply.mutable_pods(0)->set_evictable(true);
  reply.add_pods()->set_pod("b/c");
  reply.mutable_pods(1)->set_why("protected");
  EXPECT_EQ(render_rank(reply), "RANK   POD         WHY\n1      a/\\x1b[2J\n-      b/c         protected\n");
}

TEST(Render, AGraphHasAColumnASecondAndShowsTheLine) {
  const std::string graph = render_graph(std::vector<double>{8192, 4096, 1024}, 2048);
  EXPECT_THAT(graph, AllOf(HasSubstr("    8Ki |#\n"), HasSubstr("|##--- line, 2Ki\n    1Ki |###\n")));
}

TEST(Render, JsonHasNumbersAndLeavesOutWhatIsUnknown) {
  v1::PodStatus pod;
  pod.set_request_bytes(68719476736);
  EXPECT_THAT(render_json(pod, true),
              AllOf(HasSubstr(R"("requestBytes":68719476736)"), ::testing::Not(HasSubstr("usageBytes"))));
}

}  // namespace
}  // namespace plimsoll::cli
