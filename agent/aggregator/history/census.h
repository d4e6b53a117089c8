#pragma once

#include <map>
#include <unordered_map>

#include "agent/aggregator/history/history.h"
#include "agent/aggregator/history/series.h"

namespace plimsoll::v1 {
class ContainerUsage;
class Summary;
}  // namespace plimsoll::v1

namespace plimsoll::aggregator {

// The part of the history that is in memory: every key, and what runs where. It does no I/O.
struct Census {
  static constexpr std::size_t kMostKeys = 200'000;

  // A key is not forgotten while it has replicas.
  struct Replica {
    std::map<Key, Series>::iterator entry;
    Millicores cpu_request;
    Bytes memory_request;
    bool first_of_pod = false;
  };

  struct Node {
    NodeState state;
    // After this it counts as silent, and its replicas as gone.
    WallTime due;
    std::vector<Replica> running;
    // By UID.
    std::unordered_map<std::string, PodHealth> health;
  };

  // Null if the key is new and there is no room.
  Series* find_or_add(const Key& key);
  // `number` is the summary's place among all that were stored. Adds the keys that had a shortage.
  void add(std::int64_t number, const std::string& name, WallTime arrived, const v1::Summary& summary,
           std::vector<Key>& short_keys);
  void expire_nodes(WallTime now);
  bool may_forget(const Key& key, const Series& series, WallTime now) const;

  const History::Options& options;
  std::map<Key, Series> all;
  std::map<std::string, Node> nodes;
  std::int64_t last_series_id = 0;
  std::int64_t refused_samples = 0;
};

}  // namespace plimsoll::aggregator
