#include "agent/eviction/threshold.h"
#include "agent/model/quantity.h"
#include "tests/fuzz/fuzzer.h"

namespace plimsoll {
namespace {

using namespace eviction;

void check_range(const Threshold& threshold) {
  constexpr Quantity kCapacity = 64_GiB;
  require(threshold.share >= 0 && threshold.share <= 1 && threshold.of(kCapacity).count >= 0);
  require(threshold.share == 0 || (threshold.quantity.count == 0 && threshold.of(kCapacity) <= kCapacity));
}

template <class Value>
void check_names(const BySignal<Value>& values, std::string_view input) {
  for (const auto& [name, value] : values) require(signal_named(name) && input.contains(name));
}

}  // namespace

void check(std::string_view input) {
  if (const auto one = parse_threshold(input); accepted(one)) {
    check_range(*one);
    const auto as_flag = parse_thresholds(fmt::format(" pid.available < {} ,", input));
    require(as_flag.ok() && value_for(Signal::kAllocatablePids, *as_flag) == *one);
  }
  for (const Result<Thresholds>& lines : {parse_thresholds(input), parse_minimum_reclaims(input)}) {
    if (!accepted(lines)) continue;
    check_names(*lines, input);
    // None is dropped in silence.
    require(std::ssize(*lines) == std::ranges::count(input, '<') + std::ranges::count(input, '='));
    for (const auto& [name, line] : *lines) check_range(line);
  }
  if (const auto periods = parse_grace_periods(input); accepted(periods)) {
    check_names(*periods, input);
    std::string again;
    for (const auto& [name, period] : *periods) again += fmt::format("{}={},", name, to_text(period));
    require(parse_grace_periods(again) == periods);
  }
}

}  // namespace plimsoll
