#include "agent/daemon/serve/journal_stream.h"

#include <thread>

#include "agent/api/journal_stream.h"
#include "agent/model/units.h"

namespace plimsoll::daemon {

Status stream_journal(const journal::File& file, const v1::JournalRequest& request,
                      const std::stop_token& stopping, const grpc::ServerContext& call,
                      grpc::ServerWriter<v1::JournalEntry>& out) {
  const grpc::WriteOptions batching = api::begin_journal(request, out);
  std::uint64_t position = 0;
  v1::JournalEntry entry;
  while (!call.IsCancelled() && !stopping.stop_requested()) {
    const auto stored = file.next(position);
    if (!stored && !request.follow()) return absl::OkStatus();
    if (!stored) std::this_thread::sleep_for(100ms);
    if (!stored || !entry.ParseFromString(*stored) ||
        (!request.pod().empty() && entry.pod() != request.pod()))
      continue;
    if (!request.with_inputs()) entry.clear_inputs();
    out.Write(entry, batching);
  }
  return absl::AbortedError("plimsolld has stopped");
}

}  // namespace plimsoll::daemon
