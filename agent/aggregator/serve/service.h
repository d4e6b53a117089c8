#pragma once

#include "agent/aggregator/aggregator.h"
#include "agent/aggregator/report/surveyor.h"

namespace plimsoll::aggregator {

// The gRPC servers for daemons and operators, and for KEDA. They serve until this is destroyed.
class Service {
 public:
  static Result<std::unique_ptr<Service>> start(Aggregator& aggregator, const report::Surveyor& surveyor);
  virtual ~Service() = default;
};

}  // namespace plimsoll::aggregator
