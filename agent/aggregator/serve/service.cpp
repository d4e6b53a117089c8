#include "agent/aggregator/serve/service.h"

#include <grpcpp/resource_quota.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include "agent/aggregator/adapters/keda.h"
#include "agent/aggregator/report/service.h"
#include "agent/aggregator/serve/stream.h"
#include "agent/api/journal_stream.h"
#include "agent/api/status.h"

namespace plimsoll::aggregator {
namespace {

using api::to_grpc;
using JournalStream = grpc::ServerSplitStreamer<v1::FleetJournalRequest, v1::JournalEntry>;

// Each operator's call holds one. Beyond this, calls are refused at once.
constexpr int kMostThreads = 32;
constexpr int kLargestMessage = 4 << 20;

struct Port {
  const char* setting;
  // On one connection.
  int most_streams;
  grpc_ssl_client_certificate_request_type certificate;
};
constexpr Port kMainPort{"listen", 8, GRPC_SSL_REQUEST_CLIENT_CERTIFICATE_AND_VERIFY};
// KEDA shares a connection between all its triggers, and holds two streams for each that is pushed. Its
// requests are read before they are admitted, so strangers are kept out by the handshake.
constexpr Port kKedaPort{"keda-address", 20'000, GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY};

class Daemons final : public v1::Fleet::CallbackService {
 public:
  explicit Daemons(Aggregator& aggregator) : aggregator_(aggregator) {}

  Stream* Connect(grpc::CallbackServerContext* call) override {
    return open_stream(aggregator_, checkers_, proof_of(*call));
  }

 private:
  Aggregator& aggregator_;
  Pool checkers_{4, 10'000};
};

// gRPC takes in a whole message before it checks the size, so each method reads its request only once it has
// admitted the caller.
class Operations final : public v1::Operations::StreamedService {
 public:
  explicit Operations(Aggregator& aggregator) : aggregator_(aggregator) {}

  grpc::Status StreamedGetFleetStatus(
      grpc::ServerContext* call,
      grpc::ServerUnaryStreamer<v1::StatusRequest, v1::FleetStatus>* stream) override {
    return to_grpc(
        as_operator<v1::StatusRequest>(*call, Privilege::kRead, *stream, [&](const auto&, const auto&) {
          stream->Write(describe());
          return absl::OkStatus();
        }));
  }

  grpc::Status StreamedSetFleetPaused(
      grpc::ServerContext* call,
      grpc::ServerUnaryStreamer<v1::PauseRequest, v1::FleetStatus>* stream) override {
    const auto serve = [&](const v1::PauseRequest& request, const std::string& name) {
      const bool is_change = aggregator_.fleet.paused() != request.paused();
      const Status stored = aggregator_.fleet.set_paused(request.paused());
      if (is_change)
        aggregator_.history.record(request.paused() ? "pause" : "resume", "", "Every node, by " + name + ".");
      if (!stored.ok())
        return absl::InternalError("it holds now, but will not after a restart: " + message_of(stored));
      stream->Write(describe());
      return absl::OkStatus();
    };
    return to_grpc(as_operator<v1::PauseRequest>(*call, Privilege::kPause, *stream, serve));
  }

  grpc::Status StreamedReadFleetJournal(grpc::ServerContext* call, JournalStream* stream) override {
    return to_grpc(as_operator<v1::FleetJournalRequest>(
        *call, Privilege::kRead, *stream,
        [&](const auto& request, const auto&) { return read_journal(*call, request, *stream); }));
  }

 private:
  template <class Request>
  Status as_operator(const grpc::ServerContext& call, Privilege privilege, auto& stream,
                     const std::function<Status(const Request&, const std::string& name)>& serve) {
    ASSIGN_OR_RETURN(const std::string name, aggregator_.gate.admit(proof_of(call), privilege));
    Request request;
    return stream.Read(&request) ? serve(request, name) : invalid("the request cannot be read");
  }

  v1::FleetStatus describe() const {
    v1::FleetStatus status;
    const Fleet& fleet = aggregator_.fleet;
    status.set_version(PLIMSOLL_VERSION);
    status.set_mode(fleet.dry_run() ? "dry-run" : fleet.paused() ? "paused" : "active");
    status.set_nodes(static_cast<int>(aggregator_.history.nodes().size()));
    status.set_connected_nodes(static_cast<int>(fleet.connected_count()));
    status.set_containers(static_cast<int>(aggregator_.history.key_count()));
    const Status health = fleet.health();
    status.mutable_history()->set_ok(health.ok());
    status.mutable_history()->set_detail(message_of(health));
    return status;
  }

  Status read_journal(const grpc::ServerContext& call, const v1::FleetJournalRequest& request,
                      JournalStream& out) const {
    DecisionQuery query{.node = request.node(),
                        .pod = request.journal().pod(),
                        .oldest_first = true,
                        .with_inputs = request.journal().with_inputs()};
    const grpc::WriteOptions batching = api::begin_journal(request.journal(), out);
    while (!call.IsCancelled()) {
      ASSIGN_OR_RETURN(const std::vector<Decision> page, aggregator_.history.decisions(query));
      if (page.empty() && !request.journal().follow()) return absl::OkStatus();
      if (page.empty()) std::this_thread::sleep_for(200ms);
      for (const Decision& decision : page) {
        out.Write(*decision.entry, batching);
        query.after = decision.id;
      }
    }
    return absl::AbortedError("the aggregator has stopped");
  }

  Aggregator& aggregator_;
};

std::shared_ptr<grpc::ServerCredentials> credentials_of(const Port& port, const Secrets& secrets) {
  namespace tls = grpc::experimental;
  tls::TlsServerCredentialsOptions options(std::make_shared<tls::FileWatcherCertificateProvider>(
      secrets.key, secrets.certificate, secrets.client_authority, /*refresh_interval_sec=*/60));
  options.watch_identity_key_cert_pairs();
  options.watch_root_certs();
  options.set_cert_request_type(port.certificate);
  return tls::TlsServerCredentials(options);
}

struct ShutDown {
  void operator()(grpc::Server* server) const {
    std::unique_ptr<grpc::Server>(server)->Shutdown(WallClock::now());
  }
};
using Listener = std::unique_ptr<grpc::Server, ShutDown>;

Result<Listener> listen(const Port& port, const Address& address, const Secrets& secrets,
                        std::initializer_list<grpc::Service*> services) {
  grpc::ServerBuilder builder;
  builder.AddListeningPort(address.text(), credentials_of(port, secrets));
  for (grpc::Service* service : services) builder.RegisterService(service);
  builder.SetResourceQuota(grpc::ResourceQuota().SetMaxThreads(kMostThreads));
  builder.SetMaxReceiveMessageSize(kLargestMessage);
  const auto milliseconds = [](Duration duration) { return static_cast<int>(duration / 1ms); };
  for (const auto& [name, value] : std::initializer_list<std::pair<const char*, int>>{
           {GRPC_ARG_ALLOW_REUSEPORT, 0},
           {GRPC_ARG_ENABLE_CHANNELZ, 0},
           {GRPC_ARG_HTTP2_BDP_PROBE, 0},
           // Buffers are most of what a connection costs.
           {GRPC_ARG_TSI_MAX_FRAME_SIZE, 2 << 10},
           {GRPC_ARG_MAX_CONCURRENT_STREAMS, port.most_streams},
           {GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, milliseconds(20s)},
           {GRPC_ARG_MAX_CONNECTION_IDLE_MS, milliseconds(1min)},
           {GRPC_ARG_KEEPALIVE_TIME_MS, milliseconds(90s)},
           {GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0},
           {GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, milliseconds(10s)},
           // So that every caller proves itself again.
           {GRPC_ARG_MAX_CONNECTION_AGE_MS, milliseconds(12h)},
           {GRPC_ARG_MAX_CONNECTION_AGE_GRACE_MS, milliseconds(1min)}}) {
    builder.AddChannelArgument(name, value);
  }
  if (Listener listener{builder.BuildAndStart().release()}) return listener;
  return absl::UnavailableError(fmt::format("{}: cannot listen on {}", port.setting, address.text()));
}

class Server final : public Service {
 public:
  Server(Aggregator& aggregator, const report::Surveyor& surveyor)
      : aggregator_(aggregator), daemons_(aggregator), operations_(aggregator) {
    reports_ = report::make_service(surveyor, [&aggregator](const grpc::ServerContextBase& call) {
      return aggregator.gate.admit(proof_of(call), Privilege::kRead).status();
    });
  }

  Status open() {
    const Settings& settings = aggregator_.settings;
    ASSIGN_OR_RETURN(listener_, listen(kMainPort, settings.listen, aggregator_.secrets,
                                       {&daemons_, &operations_, reports_.get()}));
    if (settings.keda_address.host.empty()) return absl::OkStatus();
    scaler_ = adapters::make_scaler(*aggregator_.mirror(), aggregator_.fleet, [](const auto& call) {
      if (proof_of(call).common_name == kKedaName) return absl::OkStatus();
      return absl::UnauthenticatedError(
          fmt::format("KEDA needs a certificate for {}, which --certify-keda makes", kKedaName));
    });
    ASSIGN_OR_RETURN(keda_listener_,
                     listen(kKedaPort, settings.keda_address, aggregator_.secrets, {scaler_.get()}));
    return absl::OkStatus();
  }

 private:
  Aggregator& aggregator_;
  Daemons daemons_;
  Operations operations_;
  std::unique_ptr<grpc::Service> reports_;
  std::unique_ptr<grpc::Service> scaler_;
  Listener listener_;
  Listener keda_listener_;
};

}  // namespace

Result<std::unique_ptr<Service>> Service::start(Aggregator& aggregator, const report::Surveyor& surveyor) {
  auto server = std::make_unique<Server>(aggregator, surveyor);
  RETURN_IF_ERROR(server->open());
  return server;
}

}  // namespace plimsoll::aggregator
