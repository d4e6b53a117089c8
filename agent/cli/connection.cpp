#include "agent/cli/connection.h"

#include <grpcpp/create_channel.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <optional>

#include "agent/api/node.grpc.pb.h"
#include "agent/model/text.h"
#include "agent/model/units.h"

namespace plimsoll::cli {
namespace {

using Stub = v1::NodeAgent::Stub;

constexpr Duration kDeadline = 20s;

}  // namespace

struct Connection::Channel {
  std::string socket;
  Stub stub{grpc::CreateChannel("unix:" + socket, grpc::InsecureChannelCredentials())};

  template <class Request, class Reply>
  Result<Reply> call(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&, Reply*),
                     const Request& request, std::optional<Duration> deadline = kDeadline) {
    grpc::ClientContext context;
    if (deadline) context.set_deadline(WallClock::now() + *deadline);
    Reply reply;
    const grpc::Status status = (stub.*method)(&context, request, &reply);
    if (status.ok()) return reply;
    return explained(status);
  }

  Status explained(const grpc::Status& status) const {
    if (status.ok()) return absl::OkStatus();
    if (status.error_code() != grpc::StatusCode::UNAVAILABLE)
      return absl::InternalError(printable(status.error_message()));
    const bool forbidden = ::access(socket.c_str(), W_OK) != 0 && errno == EACCES;
    return absl::UnavailableError(fmt::format("cannot reach plimsolld at {}: {}", printable(socket),
                                              forbidden ? "permission denied; only root may use the socket"
                                                        : "is it running, and with this --socket?"));
  }
};

Connection::Connection(const std::string& socket)
    : channel_(new Channel{std::filesystem::absolute(socket)}) {}

Connection::~Connection() = default;

Result<v1::StatusReply> Connection::status() const { return channel_->call(&Stub::GetStatus, {}); }

Result<v1::PodsReply> Connection::pods(const std::string& signal) const {
  v1::PodsRequest request;
  request.set_signal(signal);
  return channel_->call(&Stub::ListPods, request);
}

Result<v1::StatusReply> Connection::set_paused(bool paused) const {
  v1::PauseRequest request;
  request.set_paused(paused);
  return channel_->call(&Stub::SetPaused, request);
}

Result<v1::ResizedPods> Connection::resized() const { return channel_->call(&Stub::ListResized, {}); }

Result<v1::Checkup> Connection::examine() const { return channel_->call(&Stub::Examine, {}); }

Status Connection::read_journal(const v1::JournalRequest& request,
                                const std::function<void(const v1::JournalEntry&)>& each) const {
  grpc::ClientContext context;
  if (!request.follow()) context.set_deadline(WallClock::now() + kDeadline);
  const auto stream = channel_->stub.ReadJournal(&context, request);
  for (v1::JournalEntry entry; stream->Read(&entry);) each(entry);
  return channel_->explained(stream->Finish());
}

// The daemon bounds the wait, by its resize-timeout.
Result<v1::ResizeReply> Connection::resize(const v1::ResizeRequest& request) const {
  return channel_->call(&Stub::Resize, request, std::nullopt);
}

}  // namespace plimsoll::cli
