#pragma once

#include <memory>

#include "agent/aggregator/history/history.h"
#include "agent/aggregator/report/survey.h"
#include "agent/aggregator/vpa/overview.h"
#include "agent/threads/worker.h"

namespace plimsoll::aggregator::report {

// Has a survey ready, so that no question waits for a pass over a large cluster. Safe to share between
// threads.
class Surveyor {
 public:
  // `vpas` is null with no cluster.
  Surveyor(const History& history, const vpa::Overview* vpas, Terms terms);

  const Terms& terms() const { return terms_; }
  // Made on the spot for a small cluster, and otherwise about half a minute old at most.
  std::shared_ptr<const Survey> survey() const;

 private:
  std::shared_ptr<const Survey> take() const;
  bool is_small() const;

  const History& history_;
  const vpa::Overview* const vpas_;
  const Terms terms_;
  Shared<std::shared_ptr<const Survey>> latest_;
  Worker worker_;
};

}  // namespace plimsoll::aggregator::report
