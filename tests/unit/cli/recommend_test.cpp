#include "agent/cli/recommend.h"

#include <zlib.h>

#include "tests/unit/support/matchers.h"
#include "tests/unit/support/scratch.h"

namespace plimsoll::cli {
namespace {

const std::string kHeader = "timestamp,cpu_cores,memory_bytes\n";
const std::string kClean = kHeader + "1700000000,0.25,268435456\n1700000300,1.5,536870912\n";

// The output, or else the error.
std::string targets_from(const RecommendOptions& options) {
  char* text = nullptr;
  std::size_t size = 0;
  std::FILE* out = ::open_memstream(&text, &size);
  const Status status = print_targets(options, out);
  std::fclose(out);
  const std::unique_ptr<char, void (*)(void*)> owner(text, std::free);
  return status.ok() ? text : message_of(status);
}

std::string targets_for(const std::string& csv, RecommendOptions options = {}) {
  const Scratch scratch;
  options.file = scratch.write("usage.csv", csv);
  return targets_from(options);
}

TEST(Recommend, PrintsARowForEachTime) {
  EXPECT_EQ(targets_for(kClean + "1700000300,2,1\n1700000600,,\n", {.estimator = "p95", .min_cpu = "300m"}),
            "timestamp,cpu_target,memory_target\n1700000000,0.3,268435456\n1700000300,2,536870912\n"
            "1700000600,2,536870912\n");
}

TEST(Recommend, LaterRowsChangeNoEarlierTarget) {
  std::string past = kHeader;
  for (int step = 0; step < 400; ++step)
    past += fmt::format("{},{},{}Mi\n", 1700000000 + step * 300, step * 7 % 13 / 10.0, 300 + step * 11 % 170);
  for (const char* estimator : {"default", "vpa", "p95"}) {
    const std::string before = targets_for(past, {.estimator = estimator});
    EXPECT_EQ(std::ranges::count(before, '\n'), 401);
    EXPECT_TRUE(targets_for(past + "1700200000,64,64Gi\n", {.estimator = estimator}).starts_with(before));
  }
}

TEST(Recommend, ReadsFilesAsPeopleSaveThem) {
  for (const char* saved : {
           "\xEF\xBB\xBFtimestamp,cpu_cores,memory_bytes\r\n1700000000,0.25,268435456\r\n\r\n"
           "1700000300,1.5,5.36870912E+08",
           "Usage\n\nTimestamp;CPU cores;Memory "
           "bytes\n1700000300000;1,5;536.870.912\n1700000000000;0,25;256Mi\n;;\n",
           "\"memory_bytes\",\"pod\",\"timestamp\",\"cpu_cores\"\n268435456,\"a,b\",2023-11-14T22:13:20Z,"
           "250m\n"
           "536870912, c, 2023-11-14 23:18:20+01:00, 1.5\n",
       })
    EXPECT_EQ(targets_for(saved), targets_for(kClean)) << saved;
}

TEST(Recommend, ReadsGzipUnlessItIsCutShort) {
  const Scratch scratch;
  const std::string path = scratch.root() / "usage.csv.gz";
  gzFile file = gzopen(path.c_str(), "w");
  gzputs(file, kClean.c_str());
  gzclose(file);
  EXPECT_EQ(targets_from({.file = path}), targets_for(kClean));
  std::filesystem::resize_file(path, std::filesystem::file_size(path) - 12);
  EXPECT_THAT(targets_from({.file = path}), HasSubstr("cut short"));
}

TEST(Recommend, NamesWhatIsWrong) {
  EXPECT_THAT(targets_for("time,cpu,memory\n1,2,3\n"), HasSubstr("found no header"));
  EXPECT_THAT(targets_for(kHeader), HasSubstr("no rows"));
  EXPECT_THAT(targets_for(kClean + "1700000600,-1,5\n"), HasSubstr("line 4: cpu_cores: expected cores"));
  EXPECT_THAT(targets_for(kHeader + "1700000600,0,5,100\n"), HasSubstr("line 2: has 4 fields"));
  EXPECT_THAT(targets_for(kHeader + "1700000600,1,\"262,144\"\n"), HasSubstr("no separators"));
  EXPECT_THAT(targets_for(kHeader + "01/02/2024,1,1\n"), HasSubstr("timestamp: expected Unix seconds"));
  EXPECT_THAT(targets_for(kHeader + "1.7E+09,1,1\n"), HasSubstr("lost digits"));
  EXPECT_THAT(targets_for(std::string(1 << 20, 'x')), HasSubstr("line 1: is longer than"));
  EXPECT_THAT(targets_for(kClean, {.estimator = "best"}), HasSubstr("--estimator: expected default"));
}

}  // namespace
}  // namespace plimsoll::cli
