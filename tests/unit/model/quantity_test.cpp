#include "agent/model/quantity.h"

#include <rapidcheck.h>

#include "agent/model/text.h"
#include "tests/unit/support/matchers.h"

namespace plimsoll {
namespace {

TEST(Quantity, ReadsEveryKubernetesForm) {
  for (const auto& [text, bytes] :
       std::vector<std::pair<const char*, std::int64_t>>{{"128974848", 128974848},
                                                         {"129e6", 129000000},
                                                         {"129M", 129000000},
                                                         {"123Mi", 128974848},
                                                         {"128974848000m", 128974848},
                                                         {"1.5Gi", 1610612736},
                                                         {"262144k", 262144000},
                                                         {"+1Ki", 1024},
                                                         {".5Ki", 512},
                                                         {"5.", 5},
                                                         {"1E3", 1000},
                                                         {"1e+3", 1000},
                                                         {"0", 0}}) {
    EXPECT_EQ(parse_bytes(text).value_or(Bytes{-1}), Bytes{bytes}) << text;
  }
}

TEST(Quantity, RoundsAFractionOfTheUnitUp) {
  EXPECT_EQ(*parse_millicores("0.1"), 100_mCPU);
  EXPECT_EQ(*parse_millicores("1500u"), 2_mCPU);
  EXPECT_EQ(*parse_millicores("1n"), 1_mCPU);
  EXPECT_EQ(*parse_bytes("1e-30000"), Bytes{1});
}

TEST(Quantity, StopsAtTheLargestInsteadOfOverflowing) {
  for (const char* text : {"8Ei", "99999999999999999999Ei", "1E", "1e30000"})
    EXPECT_EQ(parse_bytes(text)->real(), Bytes::kLargest) << text;
}

TEST(Quantity, RefusesWhatKubernetesRefuses) {
  for (const char* text :
       {"", "Mi", ".", "-1", "1MB", "1K", "1mi", "1 Gi", "1 ", "1.2.3", "1e", "1e+-3", "1,5Gi", "0x10"}) {
    EXPECT_THAT(error_of(parse_bytes(text)), HasSubstr("expected a quantity")) << text;
  }
}

TEST(Quantity, PrintsExactlyOrRoughly) {
  EXPECT_EQ(to_quantity(1536_MiB), "1536Mi");
  EXPECT_EQ(to_quantity(2000_mCPU), "2");
  EXPECT_EQ(approximately(1536_MiB), "1.5Gi");
  EXPECT_EQ(approximately(312_MiB + 5_KiB), "312Mi");
  EXPECT_EQ(approximately(2_GiB), "2Gi");
}

TEST(Quantity, SurvivesARoundTrip) {
  EXPECT_TRUE(rc::check([] {
    const std::int64_t count = *rc::gen::inRange<std::int64_t>(0, 1 << 22) << *rc::gen::inRange(0, 30);
    RC_ASSERT(parse_bytes(to_quantity(Bytes{count}))->count == count);
    RC_ASSERT(parse_millicores(to_quantity(Millicores{count}))->count == count);
  }));
}

TEST(Time, StaysWhereSumsCannotOverflow) {
  EXPECT_EQ(parse_time("0001-01-01T00:00:00Z"), WallTime{});
  EXPECT_LT(parse_time("9999-12-31T00:00:00Z"), WallTime::max() - 2 * 365 * 24h);
}

TEST(Duration, FollowsGo) {
  EXPECT_EQ(*parse_duration("1m30s"), 90s);
  for (const char* text : {"30", "-1s", "inf", "soon"}) EXPECT_FALSE(parse_duration(text).ok()) << text;
}

TEST(Text, EscapesWhatCouldSteerATerminal) { EXPECT_EQ(printable("a\x1b[2J\nb\"c"), "a\\x1b[2J\\nb\"c"); }

TEST(Text, SplitsPairsAndRefusesRepeats) {
  EXPECT_EQ(*parse_pairs(" cpu = 1, memory=2 ,", '='),
            (std::map<std::string, std::string>{{"cpu", "1"}, {"memory", "2"}}));
  EXPECT_THAT(error_of(parse_pairs("cpu=1,cpu=2", '=')), HasSubstr("twice"));
  EXPECT_THAT(error_of(parse_pairs("cpu", '=')), HasSubstr("NAME=VALUE"));
}

TEST(Text, ReadsSignalsAsImagesWriteThem) {
  EXPECT_EQ(parse_signal("SIGQUIT"), 3);
  EXPECT_EQ(parse_signal("winch"), 28);
  EXPECT_EQ(parse_signal("9"), 9);
  EXPECT_EQ(parse_signal("SIGRTMIN+3"), 37);
  for (const char* text : {"", "0", "SIGNOPE", "99", "RTMAX+1"})
    EXPECT_EQ(parse_signal(text), std::nullopt) << text;
}

}  // namespace
}  // namespace plimsoll
