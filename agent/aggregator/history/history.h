#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "agent/aggregator/history/values.h"
#include "agent/model/amounts.h"

namespace plimsoll::v1 {
class Cursor;
class Upstream;
}  // namespace plimsoll::v1

namespace plimsoll::aggregator {

// All that the aggregator remembers. Safe to share between threads.
class History {
 public:
  struct Options {
    std::filesystem::path file;
    Duration retention = 14 * 24h;
    Duration chart_step = 15min;
    recommend::Method method = recommend::Method::kDefault;
    // With less room than this on the disk, charts and decisions are kept for less long.
    Bytes reserve = 128_MiB;
  };

  static Result<std::unique_ptr<History>> open(Options options);
  ~History();

  // These answer from memory. A visitor sees keys in order, and must not call back into the history.
  using Visitor = std::function<void(const Key&, const Profile&)>;
  void visit(const Visitor& each) const;
  std::size_t key_count() const;
  std::optional<Profile> profile(const Key& key) const;
  // By container.
  std::map<std::string, Profile> profiles(const std::string& namespace_name,
                                          const std::string& workload) const;
  std::vector<NodeState> nodes() const;
  // A running pod, and what it requests.
  struct Tenant {
    std::vector<std::pair<Key, Amounts>> containers;
  };
  // Only the nodes that still report.
  void visit_nodes(const std::function<void(const NodeState&, std::span<const Tenant>)>& each) const;
  std::optional<PodHealth> pod_health(const std::string& node, const std::string& uid) const;

  // These read the disk. Points come oldest first.
  Result<std::vector<Point>> points(const Key& key, WallTime since = {}) const;
  Result<std::vector<Decision>> decisions(const DecisionQuery& query) const;

  // Takes only samples that are older than all that the key has, so that a repeat adds nothing, and says how
  // many. They are on disk when it returns.
  Result<std::size_t> backfill(const Key& key, std::span<const recommend::Sample> samples);
  // A decision of the aggregator's own, for the timeline and the log. `pod` is NAMESPACE/NAME, or empty.
  void record(std::string_view kind, const std::string& pod, const std::string& message);

  // The rest is for the fleet.

  // A summary, with its workloads resolved, or a journal entry.
  struct Delivery {
    std::string node;
    std::shared_ptr<v1::Upstream> message;
  };
  // All or nothing, and on disk when it returns. What is stored already is skipped. Gives the keys that had a
  // shortage.
  Result<std::vector<Key>> store(std::span<const Delivery> deliveries);
  v1::Cursor cursor(const std::string& node) const;
  // A slice of the periodic work: saving profiles, and forgetting what is old. Call it each second.
  Status maintain(WallTime now);

  bool stored_pause() const;
  Status store_pause(bool paused);

 private:
  struct State;
  explicit History(std::unique_ptr<State> state);

  const std::unique_ptr<State> state_;
};

}  // namespace plimsoll::aggregator
