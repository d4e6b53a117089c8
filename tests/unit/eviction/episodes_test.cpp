#include "agent/eviction/episodes.h"

#include "agent/eviction/victims.h"
#include "tests/unit/support/matchers.h"
#include "tests/unit/support/pods.h"

namespace plimsoll::eviction {
namespace {

// A disk with a line at 1 GiB, and an idle pod whose files would cure a shortage. It is looked at each
// second.
class DiskEpisode : public testing::Test {
 protected:
  static constexpr Episodes::Device kDisk = 1;
  static constexpr Quantity kUnderTheLine = 1000_MiB;
  static constexpr Quantity kOverTheLine = 1030_MiB;

  // How long the bystander lasts with this much available, if not for all of `period`.
  std::optional<Duration> bystander_goes(Duration period, Quantity available = kUnderTheLine) {
    for (Duration waited{}; waited < period; waited += 1s, now += 1s) {
      if (evicts_now(available)) return waited;
    }
    return std::nullopt;
  }

  void evict_the_filler() {
    episodes.note_shortage(kDisk, now);
    filler_evicted_at = now;
  }

  Time now{1h};
  Episodes episodes;
  Groundwork groundwork{.stock_taken_at = Time::max(), .walked_since = Time::max()};
  // Nothing once the filler has been torn down.
  std::optional<Time> filler_evicted_at;

 private:
  bool evicts_now(Quantity available) {
    const bool is_short = available < 1_GiB;
    if (is_short) episodes.note_shortage(kDisk, now);
    if (filler_evicted_at) episodes.note_victim(kDisk, *filler_evicted_at, now);
    episodes.end_all_but(is_short ? std::set{kDisk} : std::set<Episodes::Device>{}, now);
    Scene scene{{"bystander", Qos::kBestEffort, 5_GiB}};
    scene.snapshot.time = now;
    scene.snapshot.kind = ResourceKind::kDisk;
    scene.snapshot.signals = {{Signal::kNodeFs, 10_GiB, available, available}};
    scene.snapshot.readiness = episodes.readiness(kDisk, groundwork, now);
    const Shortage shortage{.signal = Signal::kNodeFs, .available = available, .threshold = 1_GiB};
    return is_short && !decide(scene.snapshot, shortage, Ranking::kQos).victims.empty();
  }
};

TEST_F(DiskEpisode, WithNothingToWaitForTheHolderGoesAtOnce) { EXPECT_EQ(bystander_goes(1min), 0s); }

TEST_F(DiskEpisode, NobodyPaysForASlowTeardown) {
  evict_the_filler();
  EXPECT_EQ(bystander_goes(61s), std::nullopt);
  filler_evicted_at.reset();
  EXPECT_EQ(bystander_goes(1min), kReliefDeadline - 1s);
}

TEST_F(DiskEpisode, ATeardownThatNeverEndsIsNotAwaitedForEver) {
  evict_the_filler();
  EXPECT_EQ(bystander_goes(5min), 2min);
}

TEST_F(DiskEpisode, AWobbleOverTheLineDoesNotForgetTheVictim) {
  evict_the_filler();
  for (const Duration wobble : {1s, 10s}) {
    EXPECT_EQ(bystander_goes(wobble, kOverTheLine), std::nullopt);
    EXPECT_EQ(bystander_goes(35s), std::nullopt) << "after " << wobble / 1s << " s over the line";
  }
}

TEST_F(DiskEpisode, AVictimsFilesAreAwaitedInTheNextEpisodeAndOnAnotherDisk) {
  evict_the_filler();
  EXPECT_EQ(bystander_goes(1s), std::nullopt);
  filler_evicted_at.reset();
  EXPECT_EQ(bystander_goes(9s, kOverTheLine), std::nullopt);
  episodes.note_shortage(kDisk + 1, now);
  EXPECT_EQ(episodes.readiness(kDisk + 1, groundwork, now), Readiness::kUnmeasured);
  EXPECT_EQ(bystander_goes(1min), kReliefDeadline - 10s);
}

TEST_F(DiskEpisode, AnEvictionFromBeforeTheEpisodeDelaysNothing) {
  filler_evicted_at = now - 1s;
  EXPECT_EQ(bystander_goes(1min), 0s);
}

TEST_F(DiskEpisode, LeftoversGoFirstAndTheRuntimeGetsTimeToFreeThem) {
  groundwork.has_leftovers = true;
  EXPECT_EQ(bystander_goes(1min), std::nullopt);
  groundwork.has_leftovers = false;
  groundwork.removed_at = now;
  EXPECT_EQ(bystander_goes(1min), 10s);
}

TEST_F(DiskEpisode, AnOldListingOfLeftoversMattersOnlyIfTheyMayBeRemoved) {
  groundwork.stock_taken_at = now - 1min;
  EXPECT_EQ(bystander_goes(1min), std::nullopt);
  groundwork.may_remove = false;
  EXPECT_EQ(bystander_goes(1min), 0s);
}

TEST_F(DiskEpisode, GrowthGetsTimeToBeTraced) {
  groundwork.untraced_growth = true;
  EXPECT_EQ(bystander_goes(1min), 5s);
}

TEST_F(DiskEpisode, WalksFromBeforeTheShortageAreNotTrustedNorNewOnesAwaitedForEver) {
  groundwork.walked_since = now - 1s;
  EXPECT_EQ(bystander_goes(1min), kReliefDeadline);
}

}  // namespace
}  // namespace plimsoll::eviction
