#pragma once

#include <map>
#include <stop_token>

#include "agent/aggregator/history/history.h"
#include "agent/kube/http.h"
#include "agent/threads/worker.h"

namespace plimsoll::aggregator::prometheus {

// Gives each container that the daemons report the days before its first report, one query at a time.
class Importer {
 public:
  Importer(History& history, kube::Credentials prometheus, std::string selector);
  ~Importer();

 private:
  struct Task {
    Key key;
    WallTime first_seen;
  };

  struct Attempt {
    Duration wait = 2s;
    // Time::max() once there is an answer.
    Time next;
  };

  Duration step();
  void find_tasks();
  Result<std::size_t> run(const Task& task);
  Result<std::string> ask(const std::string& query, WallTime end);

  History& history_;
  kube::Http http_;
  const std::string selector_;
  std::vector<Task> tasks_;
  std::map<Key, Attempt> attempts_;
  // Since the last line in the log.
  std::size_t containers_ = 0;
  std::size_t samples_ = 0;
  Status trouble_;
  std::stop_source stop_;
  Worker worker_;
};

}  // namespace plimsoll::aggregator::prometheus
