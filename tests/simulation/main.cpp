#include <spdlog/spdlog.h>

#include <charconv>
#include <deque>
#include <map>
#include <optional>
#include <span>

#include "tests/simulation/simulation.h"

namespace plimsoll::simulation {
namespace {

struct Part {
  std::string_view name;
  void (*run_episode)(Random&);
  // What so many steps must come across.
  std::int64_t usual_steps;
  std::vector<std::string_view> expected;
};

struct Progress {
  std::string_view part;
  std::int64_t seed = 0;
  std::int64_t steps = 0;
  std::int64_t steps_before_episode = 0;
  std::map<std::string, std::int64_t, std::less<>> counts;
  std::deque<std::string> history;
} progress;

std::int64_t step_in_episode() { return progress.steps - progress.steps_before_episode; }

void run(const Part& part, std::int64_t steps, std::int64_t first_seed) {
  for (progress = {part.name, first_seed}; progress.steps < steps; ++progress.seed) {
    progress.steps_before_episode = progress.steps;
    progress.history.clear();
    Random random(progress.seed);
    part.run_episode(random);
  }
  fmt::print("{}: {} steps, seeds {} to {}, no invariant broken\n", part.name, progress.steps, first_seed,
             progress.seed - 1);
  for (const auto& [what, times] : progress.counts) fmt::print("{:>9} {}\n", times, what);
  for (const std::string_view what : part.expected)
    expect(steps < part.usual_steps || progress.counts.contains(what), "the run tests something", "no {}",
           what);
}

std::optional<std::int64_t> number_in(std::string_view text) {
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc{} && end == text.end() && number > 0 ? std::optional(number) : std::nullopt;
}

}  // namespace

void count_step() { ++progress.steps; }

void count(std::string_view what) { ++progress.counts[std::string(what)]; }

void trace(std::string line) {
  progress.history.push_back(fmt::format("step {}: {}", step_in_episode(), line));
  if (progress.history.size() > 200) progress.history.pop_front();
}

void fail(std::string_view invariant, const std::string& detail) {
  for (const std::string& line : progress.history) fmt::print("{}\n", line);
  fmt::print("BROKEN at seed {0}, step {1}: {2}: {3}\nTo repeat it: simulate {4} 1 {0}\n", progress.seed,
             step_in_episode(), invariant, detail, progress.part);
  std::fflush(stdout);
  std::_Exit(1);
}

}  // namespace plimsoll::simulation

int main(int argc, char** argv) {
  using namespace plimsoll::simulation;
  const Part parts[] = {{"policy",
                         run_policy_episode,
                         1'000'000,
                         {"victim for memory", "victim for disk", "victim for inodes", "victim for PIDs",
                          "victim at a soft line", "victim ahead of kubelet", "victim of last resort",
                          "cure with several victims", "cure held by the cap"}},
                        {"daemon",
                         run_daemon_episode,
                         1'000'000,
                         {"record: evict", "record: rescue", "record: resize", "record: resize-refused",
                          "record: resize-pending", "record: cpu-relief", "lowered memory limit",
                          "crash with an eviction stored", "crash with a resize stored"}}};
  spdlog::set_level(spdlog::level::off);
  const std::span<char*> words(argv + 1, argc - 1);
  const auto steps = words.size() > 1 ? number_in(words[1]) : std::nullopt;
  const auto seed = words.size() > 2 ? number_in(words[2]) : 1;
  const auto is_wanted = [words](const Part& part) { return words.empty() || part.name == words[0]; };
  if (words.size() > 3 || (words.size() > 1 && !steps) || !seed || std::ranges::none_of(parts, is_wanted)) {
    fmt::print(stderr, "Usage: simulate [policy|daemon [STEPS [FIRST_SEED]]]\n");
    return 2;
  }
  for (const Part& part : parts) {
    if (is_wanted(part)) run(part, steps.value_or(part.usual_steps), *seed);
  }
}
