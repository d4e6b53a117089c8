#include "agent/daemon/serve/service.h"

#include <grpcpp/resource_quota.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <sys/stat.h>

#include "agent/api/node.grpc.pb.h"
#include "agent/api/status.h"
#include "agent/daemon/serve/doctor.h"
#include "agent/daemon/serve/journal_stream.h"
#include "agent/daemon/serve/resize_request.h"
#include "agent/daemon/serve/views.h"

namespace plimsoll::daemon {
namespace {

// Each waiting resize holds one. Beyond this, calls are refused at once.
constexpr int kMostThreads = 32;

using api::to_grpc;

class NodeAgent final : public Service, public v1::NodeAgent::Service {
 public:
  explicit NodeAgent(Daemon& daemon) : daemon_(daemon) {}

  ~NodeAgent() override {
    if (server_) server_->Shutdown(WallClock::now() + 1s);
  }

  Status listen() {
    const std::filesystem::path socket = std::filesystem::absolute(daemon_.settings.socket);
    grpc::ServerBuilder builder;
    builder.AddListeningPort("unix:" + socket.string(), grpc::InsecureServerCredentials());
    builder.RegisterService(this);
    builder.SetResourceQuota(grpc::ResourceQuota().SetMaxThreads(kMostThreads));
    server_ = builder.BuildAndStart();
    if (!server_) return absl::UnavailableError("cannot listen on " + socket.string());
    // The umask has kept others out from the start.
    return ::chmod(socket.c_str(), 0600) == 0 ? absl::OkStatus()
                                              : cgroups::errno_status("cannot protect " + socket.string());
  }

  grpc::Status GetStatus(grpc::ServerContext*, const v1::StatusRequest*, v1::StatusReply* reply) override {
    *reply = view_status(daemon_);
    return grpc::Status::OK;
  }

  grpc::Status ListPods(grpc::ServerContext*, const v1::PodsRequest* request, v1::PodsReply* reply) override {
    auto pods = view_pods(daemon_, request->signal());
    if (pods.ok()) *reply = std::move(*pods);
    return to_grpc(pods.status());
  }

  grpc::Status SetPaused(grpc::ServerContext*, const v1::PauseRequest* request,
                         v1::StatusReply* reply) override {
    const Status stored = daemon_.set_paused(request->paused());
    if (!stored.ok())
      return to_grpc(
          absl::InternalError("it holds now, but will not after a restart: " + message_of(stored)));
    *reply = view_status(daemon_);
    return grpc::Status::OK;
  }

  grpc::Status Resize(grpc::ServerContext*, const v1::ResizeRequest* request,
                      v1::ResizeReply* reply) override {
    *reply = serve_resize(*request, daemon_.directory, daemon_.pipeline);
    return grpc::Status::OK;
  }

  grpc::Status ReadJournal(grpc::ServerContext* call, const v1::JournalRequest* request,
                           grpc::ServerWriter<v1::JournalEntry>* out) override {
    return to_grpc(
        stream_journal(daemon_.recorder.journal(), *request, daemon_.stopping.get_token(), *call, *out));
  }

  grpc::Status ListResized(grpc::ServerContext*, const v1::StatusRequest*, v1::ResizedPods* reply) override {
    *reply = view_resized(daemon_);
    return grpc::Status::OK;
  }

  grpc::Status Examine(grpc::ServerContext*, const v1::StatusRequest*, v1::Checkup* reply) override {
    *reply = examine(daemon_);
    return grpc::Status::OK;
  }

 private:
  Daemon& daemon_;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace

Result<std::unique_ptr<Service>> Service::start(Daemon& daemon) {
  auto agent = std::make_unique<NodeAgent>(daemon);
  RETURN_IF_ERROR(agent->listen());
  return agent;
}

}  // namespace plimsoll::daemon
