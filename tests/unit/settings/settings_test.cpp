#include "agent/settings/settings.h"

#include "cgroups/file.h"
#include "tests/unit/support/matchers.h"
#include "tests/unit/support/scratch.h"

namespace plimsoll {
namespace {

Result<Settings> parse(std::vector<const char*> flags, const std::string& file = "") {
  const Scratch scratch;
  const std::string path = scratch.write("config.yaml", file);
  flags.insert(flags.begin(), {"plimsolld", "--config", path.c_str()});
  ASSIGN_OR_RETURN(const Invocation invocation,
                   parse_invocation(static_cast<int>(flags.size()), flags.data()));
  return invocation.settings;
}

TEST(Settings, FlagsOutrankTheFileAndTheFileTheDefaults) {
  const auto settings = parse({"--max-evictions", "3"}, "max-evictions: 5\nranking: kubelet\n");
  EXPECT_EQ(settings->max_evictions, 3);
  EXPECT_EQ(settings->ranking, eviction::Ranking::kKubelet);
  EXPECT_EQ(settings->memory_floor, 64_MiB);
}

TEST(Settings, ASwitchNeedsNoValueButTakesOne) {
  EXPECT_TRUE(parse({"--dry-run", "--ranking", "qos"})->dry_run);
  EXPECT_TRUE(parse({"--dry-run"})->dry_run);
  EXPECT_FALSE(parse({"--dry-run=false"}, "dry-run: yes")->dry_run);
  EXPECT_FALSE(parse({"--ebpf", "false"})->ebpf);
}

TEST(Settings, ListsMayBeRepeatedOrWrittenAsYaml) {
  EXPECT_THAT(parse({"--protect", "a/*", "--protect", "b/c,d/e"})->protect, ElementsAre("a/*", "b/c", "d/e"));
  EXPECT_THAT(parse({}, "protect:\n  - a/*\n  - b/c\n")->protect, ElementsAre("a/*", "b/c"));
  EXPECT_EQ(parse({}, "eviction-hard:\n  memory.available: 5%\n")->eviction_hard,
            parse({"--eviction-hard=memory.available<5%"})->eviction_hard);
}

TEST(Settings, ASoftLineNeedsAGracePeriod) {
  const std::string soft =
      "eviction-soft: {memory.available: 1Gi}\neviction-minimum-reclaim: {memory.available: 0Mi}\n";
  EXPECT_THAT(error_of(parse({}, soft)), HasSubstr("eviction-soft-grace-period"));
  EXPECT_EQ(line_settings_of(*parse({}, soft + "eviction-soft-grace-period: {memory.available: 1m30s}"),
                             Signal::kMemory, {})
                .soft_grace,
            90s);
}

TEST(Settings, AFileFromWindowsIsTheSame) {
  EXPECT_EQ(parse({}, "\xEF\xBB\xBF# Ours\r\nmemory-floor: 1Gi  \r\n\r\n")->memory_floor, 1_GiB);
}

TEST(Settings, AnErrorNamesTheKeyTheValueAndWhatWasExpected) {
  EXPECT_THAT(
      error_of(parse({}, "\nmemory-floor: 64MB")),
      AllOf(HasSubstr("line 2: memory-floor"), HasSubstr("\"64MB\""), HasSubstr("expected a quantity")));
  EXPECT_THAT(error_of(parse({"--max-evictions", "0"})),
              HasSubstr("--max-evictions: expected a whole number from 1 to 10000, not \"0\""));
  EXPECT_THAT(error_of(parse({"--protect", "db"})), HasSubstr("NAMESPACE/NAME"));
  EXPECT_THAT(error_of(parse({"--metrics-address", "9742"})), HasSubstr("HOST:PORT"));
}

TEST(Settings, NothingInAFileIsSilentlyIgnored) {
  EXPECT_THAT(error_of(parse({}, "dryRun: true")), HasSubstr("did you mean dry-run?"));
  EXPECT_THAT(error_of(parse({}, "dry-run: true\ndry-run: false")), HasSubstr("twice"));
  EXPECT_THAT(error_of(parse({}, "ranking: qos\n---\ndry-run: true")), HasSubstr("one YAML document"));
  EXPECT_THAT(error_of(parse({}, "dry-run:true")), HasSubstr("key: value"));
  EXPECT_THAT(error_of(parse({}, "dry-run:\n")), HasSubstr("expected true or false"));
}

TEST(Settings, TheReferencePageListsThemAll) {
  EXPECT_THAT(cgroups::read_file(PLIMSOLL_SOURCE_DIR "/docs/configuration.md").value_or(""),
              HasSubstr(settings_reference()));
}

}  // namespace
}  // namespace plimsoll
