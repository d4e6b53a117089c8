#include "agent/aggregator/report/packing.h"

#include "tests/unit/support/matchers.h"

namespace plimsoll::aggregator::report {
namespace {

// Of 10 cores and 100 GiB. Each pod is cores and GiB.
Hold node_with(const std::vector<std::pair<int, int>>& pods) {
  Hold hold{10'000_mCPU, 100_GiB};
  for (const auto& [cores, gib] : pods) hold.movable.push_back({1000_mCPU * cores, 1_GiB * gib, 1});
  return hold;
}

long spare_among(const std::vector<Hold>& holds) { return std::ranges::count(find_spare_nodes(holds), true); }

TEST(Packing, TheEmptiestGoAndOneAlwaysStays) {
  const std::vector holds = {node_with({{1, 1}}), node_with({{6, 1}}), node_with({{1, 1}, {1, 1}})};
  EXPECT_THAT(find_spare_nodes(holds), ElementsAre(true, false, true));
  EXPECT_EQ(spare_among({node_with({}), node_with({})}), 1);
}

TEST(Packing, PodsMoveWholeAndNeedBothResourcesWithRoomToSpare) {
  EXPECT_EQ(spare_among(std::vector(3, node_with({{5, 1}}))), 0);
  EXPECT_EQ(spare_among(std::vector(3, node_with({{1, 50}}))), 0);
  EXPECT_EQ(spare_among(std::vector(3, node_with({{3, 1}, {2, 1}}))), 1);
  EXPECT_EQ(spare_among(std::vector(3, node_with(std::vector(100, std::pair(0, 0))))), 0);
}

TEST(Packing, DaemonSetsTakeRoomButDoNotMove) {
  std::vector holds(2, node_with({{2, 1}}));
  for (Hold& hold : holds) hold.daemons.cpu = 5000_mCPU;
  EXPECT_EQ(spare_among(holds), 1);
  for (Hold& hold : holds) hold.daemons.cpu = 5001_mCPU;
  EXPECT_EQ(spare_among(holds), 0);
}

TEST(Packing, OtherSizesAndNodesSetApartTakeNoPods) {
  std::vector holds(3, node_with({{1, 1}}));
  holds[1].set_apart = true;
  holds[2].memory_capacity = 200_GiB;
  EXPECT_EQ(spare_among(holds), 0);
}

TEST(Packing, ANodeThatAdviceOverfillsCostsOne) {
  EXPECT_EQ(spare_among({node_with({{6, 1}, {6, 1}}), node_with({{1, 1}}), node_with({{1, 1}})}), 0);
}

}  // namespace
}  // namespace plimsoll::aggregator::report
