#include "agent/drain/budgets.h"

#include <algorithm>

namespace plimsoll::drain {
namespace {

bool is_exempt(const Pod& pod) { return pod.finished || !pod.started || pod.deletion_due; }

bool goes_free(const Budget& budget, const Pod& pod) {
  return !pod.ready &&
         (budget.always_allows_unready || (budget.healthy >= budget.desired && budget.desired > 0));
}

std::string name_of(const Budget& budget) { return budget.namespace_name + "/" + budget.name; }

// Each of `queue` takes one disruption, and gives it back when its successor is ready.
void serve(const Budget& budget, std::span<Departure* const> queue, bool may_grow) {
  const auto comeback = [](const Departure* one) { return one->pod->ready ? one->replaced : Answer::kMaybe; };
  const auto first = queue.first(std::min<std::size_t>(budget.allowed, queue.size()));
  const bool runs_dry = !may_grow && std::ranges::count(first, Answer::kNo, comeback) == std::ssize(first);
  const auto doubtful = std::ssize(queue) - std::ranges::count(queue, Answer::kYes, comeback);

  for (Departure* one : queue.subspan(budget.stale ? 0 : first.size())) {
    const auto hold = [&](Answer evicted, const std::string& why) {
      one->evicted = evicted;
      one->holds = {{"budget", fmt::format("budget {} {}", name_of(budget), why)}};
    };
    if (!budget.fault.empty()) {
      hold(Answer::kNo, "allows no disruption, because it is faulty: " + budget.fault);
    } else if (budget.stale) {
      hold(Answer::kMaybe, "has changed, and its status is not up to date");
    } else if (budget.allowed == 0) {
      hold(may_grow ? Answer::kMaybe : Answer::kNo,
           fmt::format("allows no disruption: it needs {} healthy and has {}", budget.desired,
                       budget.healthy));
    } else if (runs_dry) {
      hold(Answer::kNo,
           fmt::format("is used up by {}, which will not run again", first.back()->pod->full_name()));
    } else if (doubtful - (comeback(one) == Answer::kYes ? 0 : 1) >= budget.allowed) {
      hold(Answer::kMaybe, "lets it go only if the pods before it run again");
    }
  }
}

// A node's turn comes only once the one before it is done.
void hold_later_nodes(std::span<Departure> departures) {
  // The pod that is surest to hold the drain up: of those so far, and of those on earlier nodes.
  const Departure* so_far = nullptr;
  const Departure* earlier = nullptr;
  std::optional<std::size_t> node;
  for (Departure& one : departures) {
    if (node != one.pod->node) earlier = so_far;
    node = one.pod->node;
    if (earlier != nullptr && earlier->evicted < one.evicted) {
      one.evicted = earlier->evicted;
      one.holds.push_back({"earlier-node", fmt::format("its node waits for {}", earlier->pod->full_name())});
    }
    if (!one.fails && (so_far == nullptr || one.evicted < so_far->evicted)) so_far = &one;
  }
}

}  // namespace

void apply_budgets(std::span<const Budget> budgets, std::span<const Pod* const> hopefuls,
                   std::span<Departure> departures) {
  struct Line {
    std::vector<Departure*> queue;
    // A pod that is not healthy now may be replaced by one that is.
    bool may_grow = false;
  };
  std::map<const Budget*, Line> lines;
  for (Departure& departure : departures) {
    const Pod& pod = *departure.pod;
    departure.evicted = Answer::kYes;
    departure.holds.clear();
    std::vector<const Budget*> covering;
    for (const Budget& budget : budgets) {
      if (budget.covers(pod)) covering.push_back(&budget);
    }
    if (covering.size() > 1 && !is_exempt(pod)) {
      departure.evicted = Answer::kNo;
      departure.fails = true;
      departure.holds = {{"budget", fmt::format("budgets {} and {} both cover it, so it cannot be evicted",
                                                name_of(*covering[0]), name_of(*covering[1]))}};
      continue;
    }
    for (const Budget* budget : covering) {
      Line& line = lines[budget];
      if (is_exempt(pod) || goes_free(*budget, pod)) {
        line.may_grow = line.may_grow || departure.replaced != Answer::kNo;
      } else {
        line.queue.push_back(&departure);
      }
    }
  }
  for (const auto& entry : lines) {
    const auto is_covered = [&entry](const Pod* pod) { return entry.first->covers(*pod); };
    serve(*entry.first, entry.second.queue,
          entry.second.may_grow || std::ranges::any_of(hopefuls, is_covered));
  }
  hold_later_nodes(departures);
}

}  // namespace plimsoll::drain
