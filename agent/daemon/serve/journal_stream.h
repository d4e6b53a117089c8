#pragma once

#include <grpcpp/server_context.h>
#include <grpcpp/support/sync_stream.h>

#include <stop_token>

#include "agent/api/node.pb.h"
#include "agent/journal/file.h"

namespace plimsoll::daemon {

// Answers ReadJournal.
Status stream_journal(const journal::File& file, const v1::JournalRequest& request,
                      const std::stop_token& stopping, const grpc::ServerContext& call,
                      grpc::ServerWriter<v1::JournalEntry>& out);

}  // namespace plimsoll::daemon
