#pragma once

#include "agent/aggregator/aggregator.h"
#include "agent/aggregator/report/surveyor.h"

namespace plimsoll::aggregator {

// The gRPC server for daemons and operators. It serves until it is destroyed.
class Service {
 public:
  static Result<std::unique_ptr<Service>> start(Aggregator& aggregator, const report::Surveyor& surveyor);
  virtual ~Service() = default;
};

}  // namespace plimsoll::aggregator
