#include "agent/drain/placement.h"

#include <algorithm>
#include <limits>

namespace plimsoll::drain {
namespace {

// By domain.
using Tally = std::vector<ByPresence<int>>;

// For something that must not be there.
Fit fit_beside(const ByPresence<int>& count) {
  if (count[kStays] > 0) return Fit::kNever;
  return count[kMayGo] > 0 ? Fit::kPerhaps : count[kLeaves] > 0 ? Fit::kOnceOthersLeave : Fit::kAtOnce;
}

// Calls `visit(code, topology_key, phrase)` for each reason that the two pods cannot share a domain.
template <class Visitor>
void for_each_clash(const Cluster& cluster, const Pod& pod, const Pod& other, Visitor visit) {
  for (const PodTerm& term : pod.anti_affinity) {
    if (cluster.matches(term, other)) visit("anti-affinity", term.topology_key, "its anti-affinity to");
  }
  for (const PodTerm& term : other.anti_affinity) {
    if (cluster.matches(term, pod)) visit("anti-affinity", term.topology_key, "the anti-affinity of");
  }
  for (const HostPort& port : pod.ports) {
    if (std::ranges::any_of(other.ports, [&port](const HostPort& its) { return port.clashes_with(its); }))
      visit("host-port", std::string(), "a host port that it shares with");
  }
}

class Placement {
 public:
  // Applies the filters that other newcomers can only make stricter.
  Placement(const Scene& scene, std::size_t pod)
      : scene_(scene), cluster_(scene.cluster()), self_(pod), pod_(cluster_.pods[pod]), needs_(*pod_.needs) {
    prospect_.fits.assign(cluster_.nodes.size(), Fit::kAtOnce);
    filter_by_node();
    filter_by_room();
    filter_by_clashes();
  }

  const Fits& fits() const { return prospect_.fits; }

  // `newcomers` has this pod among them, and `fits` is what each had after construction.
  Prospect conclude(std::span<const std::size_t> newcomers, std::span<const Fits> fits) && {
    newcomers_ = newcomers;
    rivals_ = fits;
    if (!needs_.affinity.empty()) filter_by_affinity();
    for (const Spread& spread : needs_.spreads) filter_by_spread(spread);
    add_threats();

    const auto keeps = [this](Fit least) {
      std::vector<std::size_t> places;
      for (std::size_t node = 0; node < cluster_.nodes.size(); ++node) {
        if (prospect_.fits[node] >= least) places.push_back(node);
      }
      return keeps_a_place(std::move(places), threats_, rivals_);
    };
    const Fit best = std::ranges::max(prospect_.fits);
    const bool may_wait = std::ranges::contains(prospect_.fits, Fit::kOnceOthersLeave);
    prospect_.at_once = keeps(Fit::kAtOnce);
    if (prospect_.at_once || (may_wait && keeps(Fit::kOnceOthersLeave))) prospect_.placed = Answer::kYes;
    if (best == Fit::kNever) prospect_.placed = Answer::kNo;
    if (best > Fit::kPerhaps)
      prospect_.doubts.push_back({"order", "it fits, but other pods may take every place that it has first"});
    threats_.clear();
    return std::move(prospect_);
  }

 private:
  // `describe(node)` names the constraint as it shows on that node.
  template <class Judge, class Describe>
  void filter(const char* code, Judge judge, Describe describe) {
    std::size_t barred = 0;
    std::size_t example = 0;
    std::optional<std::size_t> doubtful;
    for (std::size_t node = 0; node < cluster_.nodes.size(); ++node) {
      const Fit fit = judge(node);
      if (fit == Fit::kPerhaps && prospect_.fits[node] != Fit::kNever) doubtful = node;
      prospect_.fits[node] = std::min(prospect_.fits[node], fit);
      if (fit == Fit::kNever && !cluster_.nodes[node].drained && barred++ == 0) example = node;
    }
    if (barred > 0) {
      prospect_.obstacles.push_back(
          {code, fmt::format("{} rules out {}{}", describe(example), cluster_.nodes[example].name,
                             barred > 1 ? fmt::format(" and {} more", barred - 1) : "")});
    }
    if (doubtful) {
      prospect_.doubts.push_back(
          {code, fmt::format("{} may rule out {}", describe(*doubtful), cluster_.nodes[*doubtful].name)});
    }
  }

  const Taint* untolerated(std::size_t node) const {
    for (const Taint& taint : cluster_.nodes[node].taints) {
      if (!needs_.tolerates(taint)) return &taint;
    }
    return nullptr;
  }

  void filter_by_node() {
    for (const auto& [code, rules] :
         {std::pair("node-affinity", &needs_.node_rules), std::pair("volume", &needs_.volume_rules)}) {
      for (const NodeRule& rule : *rules) {
        filter(
            code,
            [&](std::size_t node) { return rule.admits(cluster_.nodes[node]) ? Fit::kAtOnce : Fit::kNever; },
            [&rule](std::size_t) { return rule.subject; });
      }
    }
    filter(
        "taint",
        [this](std::size_t node) { return untolerated(node) == nullptr ? Fit::kAtOnce : Fit::kNever; },
        [this](std::size_t node) {
          const Taint& taint = *untolerated(node);
          if (taint.key == cordon_taint().key) return std::string("a cordon");
          return fmt::format("a taint that it does not tolerate ({}:{})", taint.key, taint.effect);
        });
  }

  void filter_by_room() {
    for (const auto& request : needs_.most) {
      const std::string& resource = request.first;
      const auto& room = scene_.room(resource);
      const bool is_exact = resource != kVolumeSlots && needs_.least.contains(resource);
      const std::int64_t least = is_exact ? needs_.least.at(resource) : 0;
      const auto judge = [&](std::size_t node) {
        return fit_beside({is_exact && least > room[node][kStays], request.second > room[node][kMayGo],
                           request.second > room[node][kLeaves]});
      };
      filter("no-room", judge, [&resource](std::size_t) { return "lack of room for " + resource; });
    }
  }

  Presence presence_of(std::size_t pod) const { return pod == self_ ? kLeaves : scene_.presence(pod); }

  void filter_by_clashes() {
    struct Bar {
      Tally tally;
      // By domain: a pod that is in the way, and one that stays if any does.
      std::vector<std::pair<const char*, const Pod*>> culprits;
    };
    std::map<std::pair<std::string_view, const Topology*>, Bar> bars;
    for (const std::size_t at : scene_.possible_foes_of(pod_)) {
      const Pod& other = cluster_.pods[at];
      for_each_clash(cluster_, pod_, other,
                     [&](const char* code, const std::string& key, const char* phrase) {
                       const Topology& topology = scene_.topology(key);
                       const auto domain = topology.domain_of[*other.node];
                       if (!domain) return;
                       Bar& bar = bars[{code, &topology}];
                       bar.tally.resize(topology.members.size());
                       bar.culprits.resize(topology.members.size());
                       const Fit before = fit_beside(bar.tally[*domain]);
                       ++bar.tally[*domain][presence_of(at)];
                       if (fit_beside(bar.tally[*domain]) < before) bar.culprits[*domain] = {phrase, &other};
                     });
    }
    for (const auto& entry : bars) {
      const auto& domain_of = entry.first.second->domain_of;
      const Bar& bar = entry.second;
      filter(
          std::string(entry.first.first).c_str(),
          [&](std::size_t node) {
            return domain_of[node] ? fit_beside(bar.tally[*domain_of[node]]) : Fit::kAtOnce;
          },
          [&](std::size_t node) {
            const auto& [phrase, culprit] = bar.culprits[*domain_of[node]];
            return fmt::format("{} {}", phrase, culprit->full_name());
          });
    }
  }

  // Of some pods, by the domains of a term.
  struct Census {
    Tally there;
    // By domain: the newcomers that could land there.
    std::vector<int> arrivals;
    // By newcomer: 1 if it is picked.
    std::vector<std::int64_t> weights;

    int most(std::size_t domain) const {
      return there[domain][kStays] + there[domain][kMayGo] + there[domain][kLeaves] + arrivals[domain];
    }
  };

  // It counts those that `picks` picks, all of which match the term, on the nodes that are `eligible`.
  template <class Picks>
  Census take_census(const PodTerm& term, const std::vector<bool>& eligible, bool with_terminating,
                     Picks picks) const {
    const Topology& topology = scene_.topology(term.topology_key);
    const std::size_t domains = topology.members.size();
    Census census{Tally(domains), std::vector<int>(domains), std::vector<std::int64_t>(newcomers_.size())};
    for (const std::size_t at : scene_.candidates_for(term)) {
      const Pod& other = cluster_.pods[at];
      const auto domain = topology.domain_of[*other.node];
      if (domain && eligible[*other.node] && (with_terminating || (at != self_ && !other.deletion_due)) &&
          picks(other))
        ++census.there[*domain][presence_of(at)];
    }
    for (std::size_t rival = 0; rival < newcomers_.size(); ++rival) {
      if (newcomers_[rival] == self_ || !picks(cluster_.pods[newcomers_[rival]])) continue;
      census.weights[rival] = 1;
      const auto admits = [&](std::size_t node) {
        return eligible[node] && rivals_[rival][node] != Fit::kNever;
      };
      for (std::size_t domain = 0; domain < domains; ++domain)
        census.arrivals[domain] += std::ranges::any_of(topology.members[domain], admits) ? 1 : 0;
    }
    return census;
  }

  // A companion must match every term. Where there is none at all, a pod that matches itself may go first.
  void filter_by_affinity() {
    const auto is_companion = [this](const Pod& other) {
      return std::ranges::all_of(needs_.affinity,
                                 [&](const PodTerm& term) { return cluster_.matches(term, other); });
    };
    const std::vector<bool> everywhere(cluster_.nodes.size(), true);
    std::vector<Census> censuses;
    Fit as_first = is_companion(pod_) ? Fit::kOnceOthersLeave : Fit::kNever;
    for (const PodTerm& term : needs_.affinity) {
      censuses.push_back(take_census(term, everywhere, true, is_companion));
      for (std::size_t domain = 0; domain < censuses.back().there.size(); ++domain) {
        ByPresence<int> count = censuses.back().there[domain];
        count[kMayGo] += censuses.back().arrivals[domain];
        as_first = std::min(as_first, fit_beside(count));
      }
    }
    const auto judge = [&](std::size_t node) {
      Fit fit = Fit::kAtOnce;
      for (std::size_t term = 0; term < censuses.size(); ++term) {
        const auto domain = scene_.topology(needs_.affinity[term].topology_key).domain_of[node];
        if (!domain) return Fit::kNever;
        if (censuses[term].there[*domain][kStays] > 0) continue;
        fit = std::min(fit, censuses[term].most(*domain) > 0 ? Fit::kPerhaps : Fit::kNever);
      }
      return std::max(fit, as_first);
    };
    filter("pod-affinity", judge, [](std::size_t) { return "its affinity to other pods"; });
  }

  // A cordoned node still counts as a domain, unless the constraint honours taints.
  std::vector<bool> nodes_counted_by(const Spread& spread) const {
    std::vector<bool> eligible;
    for (const Node& node : cluster_.nodes) {
      const auto has_key = [&node](const Spread& any) { return node.labels.contains(any.term.topology_key); };
      eligible.push_back(std::ranges::all_of(needs_.spreads, has_key) &&
                         (!spread.honours_affinity || needs_.selects(node)) &&
                         (!spread.honours_taints || untolerated(eligible.size()) == nullptr));
    }
    return eligible;
  }

  void filter_by_spread(const Spread& spread) {
    const Topology& topology = scene_.topology(spread.term.topology_key);
    const std::vector<bool> eligible = nodes_counted_by(spread);
    const auto picks = [&](const Pod& other) { return cluster_.matches(spread.term, other); };
    Census census = take_census(spread.term, eligible, false, picks);

    // The emptiest domain sets the bar. It holds between `lowest` and `ceiling` pods.
    constexpr std::int64_t kNone = std::numeric_limits<int>::max();
    std::int64_t lowest = kNone;
    std::int64_t second_lowest = kNone;
    std::int64_t ceiling = kNone;
    int domains = 0;
    for (std::size_t domain = 0; domain < topology.members.size(); ++domain) {
      if (std::ranges::none_of(topology.members[domain], [&](std::size_t node) { return eligible[node]; }))
        continue;
      ++domains;
      const std::int64_t stay = census.there[domain][kStays];
      second_lowest = std::min(second_lowest, std::max(lowest, stay));
      lowest = std::min(lowest, stay);
      ceiling = std::min<std::int64_t>(ceiling, census.most(domain));
    }
    if (domains < spread.min_domains) lowest = second_lowest = ceiling = 0;

    const std::int64_t allowed = spread.max_skew - (picks(pod_) ? 1 : 0);
    Threat threat{.topology = &topology, .weights = std::move(census.weights)};
    for (const ByPresence<int>& count : census.there) {
      const std::int64_t lowest_other = count[kStays] == lowest ? second_lowest : lowest;
      threat.slack.push_back(allowed + lowest_other - count[kStays] - count[kMayGo]);
    }
    const auto judge = [&](std::size_t node) {
      const auto domain = topology.domain_of[node];
      if (!domain) return Fit::kNever;
      const ByPresence<int>& count = census.there[*domain];
      return fit_beside({count[kStays] > allowed + ceiling, threat.slack[*domain] < 0, count[kLeaves]});
    };
    filter("spread", judge, [&spread](std::size_t) { return "its spread over " + spread.term.topology_key; });
    threats_.push_back(std::move(threat));
  }

  // Those of room and of clashes.
  void add_threats() {
    const std::vector<std::int64_t> weightless(newcomers_.size());
    for (const auto& [resource, amount] : needs_.most) {
      Threat threat{.topology = &scene_.topology(""), .weights = weightless};
      for (const auto& room : scene_.room(resource)) threat.slack.push_back(room[kMayGo] - amount);
      for (std::size_t rival = 0; rival < newcomers_.size(); ++rival) {
        const Requests& its = cluster_.pods[newcomers_[rival]].needs->most;
        if (newcomers_[rival] != self_ && its.contains(resource)) threat.weights[rival] = its.at(resource);
      }
      threats_.push_back(std::move(threat));
    }
    std::map<std::string, std::vector<std::int64_t>> clashing;
    for (std::size_t rival = 0; rival < newcomers_.size(); ++rival) {
      if (newcomers_[rival] == self_) continue;
      for_each_clash(cluster_, pod_, cluster_.pods[newcomers_[rival]],
                     [&](const char*, const std::string& key, const char*) {
                       clashing.try_emplace(key, weightless).first->second[rival] = 1;
                     });
    }
    for (auto& [key, weights] : clashing) {
      const Topology& topology = scene_.topology(key);
      threats_.push_back({&topology, std::vector<std::int64_t>(topology.members.size()), std::move(weights)});
    }
  }

  const Scene& scene_;
  const Cluster& cluster_;
  const std::size_t self_;
  const Pod& pod_;
  const Needs& needs_;
  std::span<const std::size_t> newcomers_;
  std::span<const Fits> rivals_;
  std::vector<Threat> threats_;
  Prospect prospect_;
};

}  // namespace

std::vector<Prospect> find_prospects(const Scene& scene, std::span<const std::size_t> newcomers) {
  std::vector<Placement> placements;
  std::vector<Fits> fits;
  for (const std::size_t pod : newcomers) {
    fits.push_back(placements.emplace_back(scene, pod).fits());
    if (!scene.cluster().pods[pod].needs->unforeseeable.empty())
      std::ranges::fill(fits.back(), Fit::kPerhaps);
  }
  std::vector<Prospect> prospects;
  prospects.reserve(placements.size());
  for (Placement& placement : placements) prospects.push_back(std::move(placement).conclude(newcomers, fits));
  return prospects;
}

}  // namespace plimsoll::drain
