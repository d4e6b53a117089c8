#include "agent/aggregator/report/packing.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

namespace plimsoll::aggregator::report {
namespace {

constexpr double kFullest = 0.9;
// Kubelet's default.
constexpr int kMostPods = 110;
// The search for room starts this many nodes before the latest that had some, so that it does not take
// pods times nodes.
constexpr std::size_t kLookBack = 32;

// Of the resource that it fills most.
double share_of(const Load& load, const Hold& hold) {
  return std::max(load.cpu / hold.cpu_capacity, load.memory / hold.memory_capacity);
}

class Pool {
 public:
  explicit Pool(std::vector<const Hold*> holds) : holds_(std::move(holds)) {
    std::map<const Hold*, double> fullness;
    for (const Hold* hold : holds_) fullness[hold] = share_of(hold->total(), *hold);
    std::ranges::stable_sort(holds_, std::greater(),
                             [&fullness](const Hold* hold) { return fullness.at(hold); });
    for (const Hold* hold : holds_) loads_.push_back(hold->total());
  }

  // The emptiest nodes give their pods to the fullest.
  std::vector<const Hold*> spare_nodes() && {
    // What no longer fits its node once requests are raised needs nodes too.
    double excess = 0;
    for (std::size_t at = 0; at < holds_.size(); ++at)
      excess += std::max(share_of(loads_[at], *holds_[at]) - 1, 0.0);
    std::vector<const Hold*> spare;
    for (std::size_t giver = holds_.size() - 1; giver > last_taker_; --giver) {
      if (empty_out(giver)) spare.push_back(holds_[giver]);
    }
    spare.resize(spare.size() - std::min(spare.size(), static_cast<std::size_t>(std::ceil(excess))));
    return spare;
  }

 private:
  bool has_room(std::size_t taker, const Load& pod) const {
    const Load sum = loads_[taker] + pod;
    return sum.pods <= kMostPods && share_of(sum, *holds_[taker]) <= kFullest;
  }

  // All its pods move, or none.
  bool empty_out(std::size_t giver) {
    const Hold& hold = *holds_[giver];
    std::vector<Load> pods = hold.movable;
    std::ranges::sort(pods, std::greater(), [&hold](const Load& pod) { return share_of(pod, hold); });
    std::vector<std::size_t> takers;
    std::size_t last = last_taker_;
    for (const Load& pod : pods) {
      std::size_t taker = last - std::min(last, kLookBack);
      while (taker < giver && !has_room(taker, pod)) ++taker;
      if (taker == giver) {
        for (std::size_t at = 0; at < takers.size(); ++at) loads_[takers[at]] = loads_[takers[at]] - pods[at];
        return false;
      }
      loads_[taker] = loads_[taker] + pod;
      takers.push_back(taker);
      last = std::max(last, taker);
    }
    last_taker_ = last;
    return true;
  }

  // Fullest first.
  std::vector<const Hold*> holds_;
  std::vector<Load> loads_;
  std::size_t last_taker_ = 0;
};

}  // namespace

Load Hold::total() const { return std::accumulate(movable.begin(), movable.end(), daemons); }

std::vector<bool> find_spare_nodes(std::span<const Hold> holds) {
  // Size stands in for the node pool. Machines of one type differ by a little memory.
  std::map<std::pair<Millicores, std::int64_t>, std::vector<const Hold*>> pools;
  for (const Hold& hold : holds) {
    if (!hold.set_apart && hold.cpu_capacity.count > 0 && hold.memory_capacity.count > 0)
      pools[{hold.cpu_capacity, std::llround(hold.memory_capacity / 1_GiB)}].push_back(&hold);
  }
  std::vector<bool> spare(holds.size());
  for (auto& [size, members] : pools) {
    for (const Hold* hold : Pool(std::move(members)).spare_nodes()) spare[hold - holds.data()] = true;
  }
  return spare;
}

}  // namespace plimsoll::aggregator::report
