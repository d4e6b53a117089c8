#include "agent/daemon/base/store.h"

#include "agent/daemon/resize/ledger.h"
#include "cgroups/file.h"
#include "tests/unit/support/matchers.h"
#include "tests/unit/support/pods.h"
#include "tests/unit/support/scratch.h"

namespace plimsoll::daemon {
namespace {

TEST(Store, PodsAndResizesComeBackWhole) {
  const Scratch directory;
  const Store store(directory.root());
  Pod pod = pod_with(kBurstableSize);
  pod.annotations[annotation::kRescueCeiling] = "2x";
  const KnownPods known{{{"a", pod}, {"b", pod_with({})}}, {"node", 2000_mCPU, 1_GiB}};
  const ResizeAccount account{resize::catch_up({}, pod),
                              {{"app", {kBurstableSize.memory, 1_GiB, true, "", 2_GiB}}},
                              ResizeIntent{.cause = resize::Cause::kRescue,
                                           .plan = {{{"app", kBurstableSize}}, {{"app", kGuaranteedSize}}},
                                           .reason = "Denied"},
                              7};
  ASSERT_TRUE(store.save(known).ok());
  ASSERT_TRUE(store.save(ResizeAccounts{{{"a", account}}}).ok());
  EXPECT_EQ(store.load<KnownPods>().by_uid, known.by_uid);
  EXPECT_EQ(store.load<KnownPods>().node, known.node);
  EXPECT_EQ(store.load<ResizeAccounts>().by_uid.at("a"), account);
}

TEST(Store, ReadsFormatVersionOne) {
  const Scratch directory;
  directory.write("evictions.json", R"({"version":1,"state":{"recent":[5000],"by_uid":
    {"u":{"namespace_name":"shop","name":"web","owner":"runtime","message":"why","time":5000}}}})");
  const EvictionIntent intent = Store(directory.root()).load<EvictionIntents>().by_uid.at("u");
  EXPECT_EQ(std::tie(intent.name, intent.owner, intent.time),
            std::tuple("web", Owner::kRuntime, WallTime(5s)));
  directory.write("resizes.json", R"({"version":1,"state":{"by_uid":
    {"u":{"intent":{"cause":"rescue","problem":"Denied: quota"}}}}})");
  EXPECT_EQ(Store(directory.root()).load<ResizeAccounts>().by_uid.at("u").intent,
            (ResizeIntent{.cause = resize::Cause::kRescue, .problem = "Denied: quota"}));
}

TEST(Store, AFileThatCannotBeUnderstoodIsKept) {
  for (const char* text : {R"({"version":1,"sta)", R"({"version":2,"state":{"paused":true}})"}) {
    const Scratch directory;
    directory.write("switches.json", text);
    EXPECT_FALSE(Store(directory.root()).load<Switches>().paused);
    const cgroups::Path kept = std::filesystem::directory_iterator(directory.root())->path();
    EXPECT_THAT(kept.string(), HasSubstr("switches.json.unread-"));
    EXPECT_EQ(*cgroups::read_file(kept), text);
  }
}

TEST(Store, AFailedSaveKeepsWhatWasThere) {
  const Scratch directory;
  const Store store(directory.root());
  ASSERT_TRUE(store.save(Switches{true}).ok());
  std::filesystem::create_symlink("/dev/full", directory.root() / "switches.json.new");
  EXPECT_THAT(error_of(store.save(Switches{false})), HasSubstr("No space left"));
  EXPECT_TRUE(store.load<Switches>().paused);
}

TEST(Ledger, ASpecFromAWatchThatLagsIsNobodysChoice) {
  Pod pod = pod_with(kBurstableSize);
  ResizeAccount account{.histories = resize::catch_up({}, pod), .generation = 2};
  resize::note_resize(account.histories, resize::Cause::kRecommendation,
                      {{"app", {.cpu = {.limit = 150_mCPU}}}});
  pod.generation = 1;
  EXPECT_EQ(histories_of(account, pod), account.histories);
  pod.generation = 3;
  EXPECT_EQ(histories_of(account, pod).at("app").resting, kBurstableSize);
}

TEST(Ledger, WhatAFullDiskRefusedIsStoredOnceThereIsRoom) {
  const Scratch directory;
  const Store store(directory.root());
  const auto no_cgroup = [](const std::string&) { return cgroups::Path(); };
  Ledger ledger(store, /*dry_run=*/false, no_cgroup);
  ASSERT_TRUE(ledger.change("a", [](ResizeAccount& account) { account.intent.emplace(); }).ok());
  const cgroups::Path draft = directory.root() / "resizes.json.new";
  std::filesystem::create_symlink("/dev/full", draft);
  ASSERT_FALSE(ledger.change("a", [](ResizeAccount& account) { account.intent.reset(); }).ok());
  std::filesystem::remove(draft);
  ledger.catch_up_disk(Clock::now() + 1min);
  EXPECT_THAT(Ledger(store, /*dry_run=*/true, no_cgroup).intents(), IsEmpty());
}

TEST(Ledger, ACgroupsCopyOfAnAccountIsReadWholeOrNotAtAll) {
  const ResizeAccount account{.admissions = {{"app", {.ceiling = 1_GiB}}},
                              .intent = ResizeIntent{.applied = true}};
  EXPECT_EQ(decode_note<ResizeAccount>(encode_note(account)), account);
  for (const char* unusable : {"", "[]", R"({"version": 2, "state": {}})", R"({"version": 1, "state": 7})"})
    EXPECT_EQ(decode_note<ResizeAccount>(unusable), std::nullopt) << unusable;
}

}  // namespace
}  // namespace plimsoll::daemon
