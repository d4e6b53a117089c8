#include "agent/kube/yaml.h"

#include "tests/unit/support/matchers.h"
#include "tests/unit/support/scratch.h"

namespace plimsoll::kube {
namespace {

using Pairs = std::map<std::string, std::string>;

Result<std::vector<Yaml>> load(const std::string& text) {
  return load_yaml_documents(Scratch().write("file.yaml", text));
}

std::string repeated(const std::string& text, std::size_t count) {
  std::string all;
  for (std::size_t done = 0; done < count; ++done) all += text;
  return all;
}

std::string as_utf16(const std::string& ascii) {
  std::string wide = "\xFF\xFE";
  for (const char letter : ascii) wide += {letter, '\0'};
  return wide;
}

TEST(Yaml, AFileIsTheSameHoweverItWasSaved) {
  for (const std::string& text :
       std::vector<std::string>{"\xEF\xBB\xBF# Ours\r\na: 1\r\nb: x\r\n", "# Ours\ra: 1\rb: x\r",
                                as_utf16("# Ours\r\na: 1\r\nb: x\r\n"), "a:\t1\t\nb: x  \n\n",
                                "---\n'a': \"1\"\nb: x # why\n...\n", "{\n\t\"a\": 1,\n\t\"b\": \"x\"\n}",
                                "<<: [{a: 1}, {a: 2, b: y}]\nb: x"}) {
    const auto documents = load(text);
    ASSERT_EQ(error_of(documents), "ok") << text;
    ASSERT_EQ(documents->size(), 1U) << text;
    EXPECT_EQ(documents->front().text_map(), (Pairs{{"a", "1"}, {"b", "x"}})) << text;
  }
}

TEST(Yaml, JsonMayEscapeAnEmoji) {
  EXPECT_EQ(load(R"(["a\ud83d\ude00\u00e9"])").value().front().items().front().text(), "a\U0001F600\u00e9");
}

TEST(Yaml, AnAliasIsACopyOfItsAnchor) {
  const Yaml file = load("a: &x {k: &v 1, l: 2}\nb: {<<: *x, l: 3}\nc: [*v, *x]").value().front();
  EXPECT_EQ(file.at({"b"}).text_map(), (Pairs{{"k", "1"}, {"l", "3"}}));
  EXPECT_EQ(file.at({"c"}).items().front().text(), "1");
  EXPECT_EQ(file.at({"c"}).items().back().text_map(), file.at({"a"}).text_map());
}

TEST(Yaml, AFaultIsNamedWithItsLine) {
  EXPECT_THAT(error_of(load("a:\n  b: 1\n  b: 2")),
              HasSubstr("line 3: \"b\" is given twice, first on line 2"));
  EXPECT_THAT(error_of(load("a:\n\tb: 1")), HasSubstr("not tabs"));
  EXPECT_THAT(error_of(load("```yaml\na: 1\n```")), HasSubstr("Markdown fence"));
  EXPECT_THAT(error_of(load("a:\u00a01\nb: 2")), HasSubstr("no-break spaces"));
  EXPECT_THAT(error_of(load("a: &a [*a]")), HasSubstr("inside its own anchor"));
  EXPECT_THAT(error_of(load("{\"a\": 1},\n")), HasSubstr("line 1: not valid YAML"));
}

TEST(Yaml, EachLimitHoldsExactly) {
  const auto nested = [](std::size_t depth) { return repeated("[", depth) + "1" + repeated("]", depth); };
  EXPECT_EQ(error_of(load(nested(Yaml::kDeepest))), "ok");
  EXPECT_THAT(error_of(load(nested(Yaml::kDeepest + 1))), HasSubstr("limit of 64 levels"));
  EXPECT_EQ(error_of(load(repeated("- 1\n", Yaml::kMostValues - 1))), "ok");
  EXPECT_THAT(error_of(load(repeated("- 1\n", Yaml::kMostValues))), HasSubstr("limit of 250000 values"));
  EXPECT_THAT(error_of(load(std::string(Yaml::kLargestFile + 1, 'a'))), HasSubstr("limit of 4096 KiB"));
  EXPECT_THAT(error_of(load(std::string(Yaml::kLargestFile, '['))), HasSubstr("limit of 250000 values"));
}

TEST(Yaml, AliasesCannotMultiplyAFile) {
  std::string doubling = "a0: &a0 []\n";
  for (int level = 1; level < 50; ++level)
    doubling += fmt::format("a{0}: &a{0} [*a{1}, *a{1}]\n", level, level - 1);
  EXPECT_THAT(error_of(load(doubling)), HasSubstr("limit of 250000 values"));
  EXPECT_THAT(error_of(load("- &a " + std::string(10'000, 'a') + repeated("\n- *a", 1000))),
              HasSubstr("limit of 4 MiB"));
}

}  // namespace
}  // namespace plimsoll::kube
