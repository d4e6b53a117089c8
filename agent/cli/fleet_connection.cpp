#include "agent/cli/fleet_connection.h"

#include <grpcpp/channel.h>

#include "agent/api/fleet.grpc.pb.h"
#include "agent/api/report.grpc.pb.h"
#include "agent/model/text.h"
#include "agent/model/units.h"

namespace plimsoll::cli {
namespace {

using FleetStub = v1::Operations::Stub;

constexpr Duration kFleetDeadline = 20s;

Status explained(const api::AggregatorAccess& access, const grpc::Status& status) {
  const std::string message = printable(status.error_message());
  const std::string silence =
      fmt::format("no answer from the aggregator at {} ({})", printable(access.address), message);
  switch (status.error_code()) {
    case grpc::StatusCode::OK:
      return absl::OkStatus();
    case grpc::StatusCode::DEADLINE_EXCEEDED:
      return absl::UnavailableError(silence);
    case grpc::StatusCode::UNAVAILABLE:
      if (message.starts_with("DNS resolution failed")) return absl::UnavailableError(silence);
      return absl::UnavailableError(silence +
                                    "; check --aggregator-ca, and that its certificate bears that name");
    case grpc::StatusCode::UNAUTHENTICATED:
      return absl::UnauthenticatedError(message + "; check --aggregator-token-file");
    default:
      return absl::InternalError(message);
  }
}

template <class ServiceStub>
Status converse(const api::AggregatorAccess& access,
                const std::function<grpc::Status(ServiceStub&, grpc::ClientContext&)>& talk) {
  ASSIGN_OR_RETURN(const auto channel, api::dial(access));
  grpc::ClientContext context;
  RETURN_IF_ERROR(api::show_token(access, context));
  ServiceStub stub(channel);
  return explained(access, talk(stub, context));
}

template <class Request, class Reply>
Result<Reply> call(const api::AggregatorAccess& access,
                   grpc::Status (FleetStub::*method)(grpc::ClientContext*, const Request&, Reply*),
                   const Request& request) {
  Reply reply;
  RETURN_IF_ERROR(converse<FleetStub>(access, [&](FleetStub& stub, grpc::ClientContext& context) {
    context.set_deadline(WallClock::now() + kFleetDeadline);
    return (stub.*method)(&context, request, &reply);
  }));
  return reply;
}

}  // namespace

Result<v1::FleetStatus> FleetConnection::status() const {
  return call(access_, &FleetStub::GetFleetStatus, {});
}

Result<v1::FleetStatus> FleetConnection::set_paused(bool paused) const {
  v1::PauseRequest request;
  request.set_paused(paused);
  return call(access_, &FleetStub::SetFleetPaused, request);
}

Result<v1::Report> FleetConnection::report(const v1::ReportRequest& request) const {
  v1::Report whole;
  RETURN_IF_ERROR(converse<v1::Reports::Stub>(access_, [&](auto& stub, grpc::ClientContext& context) {
    context.set_deadline(WallClock::now() + 3 * kFleetDeadline);
    const auto stream = stub.GetReport(&context, request);
    for (v1::Report part; stream->Read(&part);) {
      for (auto& row : *part.mutable_containers()) *whole.add_containers() = std::move(row);
      part.clear_containers();
      whole.MergeFrom(part);
    }
    return stream->Finish();
  }));
  return whole;
}

Status FleetConnection::read_journal(const std::string& node, const v1::JournalRequest& request,
                                     const std::function<void(const v1::JournalEntry&)>& each) const {
  v1::FleetJournalRequest whole;
  whole.set_node(node);
  *whole.mutable_journal() = request;
  return converse<FleetStub>(access_, [&](FleetStub& stub, grpc::ClientContext& context) {
    const auto stream = stub.ReadFleetJournal(&context, whole);
    for (v1::JournalEntry entry; stream->Read(&entry);) each(entry);
    return stream->Finish();
  });
}

}  // namespace plimsoll::cli
