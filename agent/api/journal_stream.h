#pragma once

#include <grpcpp/support/sync_stream.h>

#include "agent/api/node.pb.h"

namespace plimsoll::api {

// How to write a journal's entries to `out`: many in each packet, unless the reader waits for new ones.
template <class Stream>
grpc::WriteOptions begin_journal(const v1::JournalRequest& request, Stream& out) {
  // A buffered write that carried the headers would never finish.
  out.SendInitialMetadata();
  return request.follow() ? grpc::WriteOptions() : grpc::WriteOptions().set_buffer_hint();
}

}  // namespace plimsoll::api
