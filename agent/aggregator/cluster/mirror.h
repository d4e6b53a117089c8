#pragma once

#include <functional>
#include <shared_mutex>
#include <thread>

#include "agent/aggregator/cluster/state.h"
#include "agent/kube/http.h"
#include "agent/threads/worker.h"

namespace plimsoll::aggregator::cluster {

// Keeps a State in step with the API server. Safe to share between threads.
class Mirror {
 public:
  explicit Mirror(kube::Http& api) : api_(api) {}
  ~Mirror() { stop(); }

  // `changed` is given a namespace's name, or kWholeCluster. It must not wait.
  void start(std::function<void(const std::string&)> changed);
  void stop();

  // A failure unless each kind has been listed and is being watched. A CRD that is absent has no objects.
  Status health() const;
  // The same for pods alone.
  Status pods_health() const;
  // Each kind has been listed at least once.
  bool is_listed() const { return unlisted_ == 0; }

  // Watches wait meanwhile, so a reader must not.
  template <class Reader>
  auto read(Reader reader) const {
    const std::shared_lock lock(mutex_);
    return reader(state_);
  }

 private:
  struct Sink;
  struct Source;

  template <class Value>
  Sink sink(Table<Value> Namespace::* table, std::string prefix,
            std::optional<Value> (*parse)(const nlohmann::json&), bool whole_cluster = false);
  template <class Value>
  void put(const std::string& space, Table<Value> Namespace::* table, const std::string& key,
           std::optional<Value> value);
  void follow(Source source);
  void note_health(const std::string& path, const Status& status);
  Duration read_scales(const std::stop_token& stop);

  kube::Http& api_;
  std::function<void(const std::string&)> changed_;
  mutable std::shared_mutex mutex_;
  State state_;
  // By path.
  Shared<std::map<std::string, Status>> health_;
  std::atomic<std::ptrdiff_t> unlisted_ = -1;
  Time scales_read_;
  std::stop_source stopping_;
  Worker scale_reader_;
  std::vector<std::jthread> watches_;
};

}  // namespace plimsoll::aggregator::cluster
