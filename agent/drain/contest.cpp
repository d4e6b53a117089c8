#include "agent/drain/contest.h"

#include <algorithm>
#include <cmath>
#include <numeric>

// Trying every assignment would take exponential time, so this looks for a proof by prices. A rival does a
// share of the work of closing a place, and the shares of any rivals that close it add up to 1 or more. Give
// each place a price. If the rivals, each making its dearest move, cannot earn the sum of the prices, then no
// assignment closes every place. Any prices that show this are a proof, so the search for them may be rough.

namespace plimsoll::drain {
namespace {

constexpr std::size_t kMostRounds = 100;
constexpr std::size_t kMostSteps = 1'000'000;
// Rivals times places.
constexpr std::size_t kLargestGame = 1 << 17;
// For rounding.
constexpr double kMargin = 1 - 1e-9;

struct Move {
  // Its place in Game::groups.
  std::size_t group;
  double share;
};

struct Game {
  // The places that close together. At first, each place is a group of its own.
  std::vector<std::vector<std::size_t>> groups;
  // Each makes one of its moves. A rival plays once for single nodes, and again for each wider threat.
  std::vector<std::vector<Move>> players;
};

// By rival. Empty if all of them together could not close the domain.
std::vector<double> shares_in(const Threat& threat, std::size_t domain, std::span<const Fits> rivals) {
  const auto& nodes = threat.topology->members[domain];
  const auto needed = static_cast<double>(threat.slack[domain] + 1);
  std::vector<double> shares(rivals.size());
  std::vector<double> weights;
  for (std::size_t rival = 0; rival < rivals.size(); ++rival) {
    const auto admits = [&](std::size_t node) { return rivals[rival][node] != Fit::kNever; };
    if (threat.weights[rival] == 0 || std::ranges::none_of(nodes, admits)) continue;
    weights.push_back(static_cast<double>(threat.weights[rival]));
    shares[rival] = std::min(weights.back() / needed, 1.0);
  }
  std::ranges::sort(weights, std::greater());
  std::partial_sum(weights.begin(), weights.end(), weights.begin());
  const auto enough = std::ranges::lower_bound(weights, needed);
  if (enough == weights.end()) return {};
  // Pods are whole, so counting heads may be the tighter measure.
  const double each = 1.0 / static_cast<double>(enough - weights.begin() + 1);
  if (each * static_cast<double>(weights.size()) < std::accumulate(shares.begin(), shares.end(), 0.0)) {
    for (double& share : shares) share = share > 0 ? each : 0;
  }
  return shares;
}

void add_move(std::vector<Move>& moves, Move move) {
  if (move.share > 0) moves.push_back(move);
}

Game game_for(std::span<const std::size_t> places, std::span<const Threat> threats,
              std::span<const Fits> rivals) {
  Game game{.players = std::vector<std::vector<Move>>(rivals.size())};
  for (std::size_t place = 0; place < places.size(); ++place) game.groups.push_back({place});
  // By place, then rival.
  std::vector<std::vector<double>> local(places.size(), std::vector<double>(rivals.size()));
  for (const Threat& threat : threats) {
    std::map<std::size_t, std::vector<std::size_t>> domains;
    for (std::size_t place = 0; place < places.size(); ++place) {
      if (const auto domain = threat.topology->domain_of[places[place]]) domains[*domain].push_back(place);
    }
    const std::size_t first_player = game.players.size();
    game.players.resize(first_player + rivals.size());
    for (const auto& [domain, group] : domains) {
      const bool is_local = threat.topology->members[domain].size() == 1;
      const std::vector<double> shares = shares_in(threat, domain, rivals);
      for (std::size_t rival = 0; rival < shares.size(); ++rival) {
        if (is_local) {
          local[group[0]][rival] = std::max(local[group[0]][rival], shares[rival]);
        } else {
          add_move(game.players[first_player + rival], {game.groups.size(), shares[rival]});
        }
      }
      if (!is_local) game.groups.push_back(group);
    }
  }
  for (std::size_t place = 0; place < places.size(); ++place) {
    for (std::size_t rival = 0; rival < rivals.size(); ++rival)
      add_move(game.players[rival], {place, local[place][rival]});
  }
  std::erase_if(game.players, [](const std::vector<Move>& moves) { return moves.empty(); });
  return game;
}

// Equal prices, and rivals that may go anywhere. It is rough, but takes no game, and settles most large
// cases.
bool outnumbers(std::span<const std::size_t> places, std::span<const Threat> threats, std::size_t rivals) {
  std::vector<double> locally(rivals);
  double earned = 0;
  for (const Threat& threat : threats) {
    std::vector<int> counts(threat.slack.size());
    bool is_local = true;
    // What a rival can earn at most, and for each unit of its weight.
    double most = 0;
    double rate = 0;
    for (const std::size_t node : places) {
      const auto domain = threat.topology->domain_of[node];
      if (!domain) continue;
      const double count = ++counts[*domain];
      is_local = is_local && threat.topology->members[*domain].size() == 1;
      most = std::max(most, count);
      rate = std::max(rate, count / static_cast<double>(threat.slack[*domain] + 1));
    }
    for (std::size_t rival = 0; rival < rivals; ++rival) {
      const double its = std::min(most, rate * static_cast<double>(threat.weights[rival]));
      if (is_local) {
        locally[rival] = std::max(locally[rival], its);
      } else {
        earned += its;
      }
    }
  }
  return std::accumulate(locally.begin(), locally.end(), earned) <
         static_cast<double>(places.size()) * kMargin;
}

// Tries one assignment. If it closes every place there is no proof, and a search that fails is the slowest.
bool are_easily_closed(std::span<const std::size_t> places, std::span<const Threat* const> worst_at,
                       std::span<const Fits> rivals) {
  std::vector<bool> landed(rivals.size());
  return std::ranges::all_of(places, [&](std::size_t node) {
    const Threat& threat = *worst_at[node];
    std::int64_t slack = threat.slack[*threat.topology->domain_of[node]];
    for (std::size_t rival = 0; rival < rivals.size() && slack >= 0; ++rival) {
      if (landed[rival] || threat.weights[rival] == 0 || rivals[rival][node] == Fit::kNever) continue;
      landed[rival] = true;
      slack -= threat.weights[rival];
    }
    return slack < 0;
  });
}

bool find_prices(const Game& game, std::size_t places) {
  std::vector<double> prices(places, 1);
  const auto dearest = [&](const std::vector<Move>& moves) {
    std::pair best(0.0, moves.front());
    for (const Move& move : moves) {
      double earned = 0;
      for (const std::size_t place : game.groups[move.group]) earned += prices[place] * move.share;
      if (earned > best.first) best = {earned, move};
    }
    return best;
  };
  const std::size_t rounds =
      std::clamp<std::size_t>(kMostSteps / (game.players.size() * places + 1), 2, kMostRounds);
  for (std::size_t round = 1; round <= rounds; ++round) {
    double earned = 0;
    for (const auto& moves : game.players) earned += dearest(moves).first;
    if (earned < std::accumulate(prices.begin(), prices.end(), 0.0) * kMargin) return true;
    // What is easy to close gets cheaper.
    for (const auto& moves : game.players) {
      const Move move = dearest(moves).second;
      const double discount = std::exp(-move.share / std::sqrt(static_cast<double>(round)));
      for (const std::size_t place : game.groups[move.group]) prices[place] *= discount;
    }
    const double highest = std::ranges::max(prices);
    if (highest < 1e-200) return false;
    for (double& price : prices) price /= highest;
  }
  return false;
}

}  // namespace

bool keeps_a_place(std::vector<std::size_t> places, std::span<const Threat> threats,
                   std::span<const Fits> rivals) {
  if (places.empty()) return false;
  // By node: how many times over the rivals could close it, if they all went there.
  std::vector<double> exposure(std::ranges::max(places) + 1);
  std::vector<const Threat*> worst_at(exposure.size());
  for (const Threat& threat : threats) {
    const double all = std::accumulate(threat.weights.begin(), threat.weights.end(), 0.0);
    for (const std::size_t node : places) {
      const auto domain = threat.topology->domain_of[node];
      const double times = domain ? all / static_cast<double>(threat.slack[*domain] + 1) : 0;
      if (times <= exposure[node]) continue;
      exposure[node] = times;
      worst_at[node] = &threat;
    }
  }
  const auto exposure_of = [&exposure](std::size_t node) { return exposure[node]; };
  if (exposure_of(std::ranges::min(places, {}, exposure_of)) < 1) return true;

  // A proof for some of the places is a proof for all, and the roomiest few are usually enough.
  std::ranges::stable_sort(places, {}, exposure_of);
  for (std::size_t count = places.size(); count > 0; count /= 2) {
    if (outnumbers(std::span(places).first(count), threats, rivals.size())) return true;
  }
  if (are_easily_closed(places, worst_at, rivals)) return false;
  for (const std::size_t most : {16, 128, 1024}) {
    const auto some = std::span(places).first(std::min(most, places.size()));
    if (some.size() * rivals.size() > kLargestGame) break;
    if (find_prices(game_for(some, threats, rivals), some.size())) return true;
    if (some.size() == places.size()) break;
  }
  return false;
}

}  // namespace plimsoll::drain
