#pragma once

#include <functional>
#include <memory>

#include "agent/aggregator/report/surveyor.h"

namespace grpc {
class ServerContextBase;
class Service;
}  // namespace grpc

namespace plimsoll::aggregator::report {

// Fails for a caller that may not read.
using Admit = std::function<Status(const grpc::ServerContextBase&)>;

// What `plimsoll report` calls.
std::unique_ptr<grpc::Service> make_service(const Surveyor& surveyor, Admit admit);

}  // namespace plimsoll::aggregator::report
