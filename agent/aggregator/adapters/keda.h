#pragma once

#include <functional>
#include <memory>

#include "agent/aggregator/cluster/mirror.h"
#include "agent/aggregator/fleet/fleet.h"

namespace grpc {
class ServerContextBase;
class Service;
}  // namespace grpc

namespace plimsoll::aggregator::adapters {

// KEDA's external scaler. `admit` must not wait, and the server must be shut down before this is destroyed.
std::unique_ptr<grpc::Service> make_scaler(const cluster::Mirror& mirror, const Fleet& fleet,
                                           std::function<Status(const grpc::ServerContextBase&)> admit);

}  // namespace plimsoll::aggregator::adapters
