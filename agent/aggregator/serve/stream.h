#pragma once

#include "agent/aggregator/aggregator.h"
#include "agent/api/fleet.grpc.pb.h"
#include "agent/threads/pool.h"

namespace plimsoll::aggregator {

Proof proof_of(const grpc::ServerContextBase& call);

using Stream = grpc::ServerBidiReactor<v1::Upstream, v1::Downstream>;

// One daemon's stream, which owns itself. Nothing is read until one of `checkers` has accepted the proof.
Stream* open_stream(Aggregator& aggregator, Pool& checkers, Proof proof);

}  // namespace plimsoll::aggregator
