// Usage: stand-in DIRECTORY PODS SEED
// Answers the CLI on DIRECTORY/socket about made-up pods, so that it can be timed where no daemon may run.
// The ranking, its explanations and the journal are the daemon's own code. It reads no cgroup and signals
// nobody.

#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <random>

#include "agent/api/node.grpc.pb.h"
#include "agent/api/status.h"
#include "agent/daemon/serve/journal_stream.h"
#include "agent/eviction/explain.h"
#include "agent/journal/case.h"
#include "tests/unit/support/pods.h"

namespace plimsoll {
namespace {

class StandIn final : public v1::NodeAgent::Service {
 public:
  StandIn(const std::filesystem::path& directory, int pods, unsigned seed) : journal_(directory / "journal") {
    std::minstd_rand dice(seed);
    const auto mebibytes = [&dice](unsigned most) { return 1_MiB * static_cast<double>(1 + dice() % most); };
    for (int index = 0; index < pods; ++index) {
      scene_.add({fmt::format("service-{}-{:x}", index, dice()),
                  static_cast<Qos>(dice() % 3),
                  mebibytes(900),
                  mebibytes(500),
                  {},
                  static_cast<std::int32_t>(dice() % 4) * 100});
    }
    scene_.snapshot.signals = {{.capacity = 64_GiB, .available = 290_MiB, .kubelet_available = 290_MiB}};
  }

  // Five entries a pod, with an eviction among each fifty. Returns the last victim.
  Result<std::string> fill_journal() {
    const Snapshot& snapshot = scene_.snapshot;
    const Settings settings{.eviction_hard = {{"memory.available", {.quantity = 300_MiB}}}};
    eviction::LineState state;
    const auto shortage =
        assess(snapshot.signals.front(), lines_for(line_settings_of(settings, Signal::kMemory, {}), 64_GiB),
               snapshot.time, state);
    if (!shortage) return absl::InternalError("the made-up node is not short");
    const eviction::Decision decision = decide(snapshot, *shortage, settings.ranking);
    const eviction::Candidate& victim = decision.victims.at(0);
    for (std::size_t index = 0; index < 5 * snapshot.pods.size(); ++index) {
      const bool evicts = index % 50 == 49;
      v1::JournalEntry entry;
      entry.set_time("2026-03-01T12:00:00Z");
      entry.set_kind(evicts ? "evict" : "resize");
      entry.set_pod(snapshot.pods[evicts ? victim.index : index / 5].pod->full_name());
      entry.set_message(evicts ? explain_eviction(snapshot, decision, victim, settings.ranking) : kChange);
      if (index < 64) *status_.add_decisions() = entry;
      if (evicts)
        *entry.mutable_inputs() =
            journal::to_inputs(snapshot, decision, settings, {}, std::vector<Quantity>(60, 1_GiB));
      RETURN_IF_ERROR(journal_.append(entry.SerializeAsString()));
    }
    return snapshot.pods[victim.index].pod->full_name();
  }

  grpc::Status GetStatus(grpc::ServerContext*, const v1::StatusRequest*, v1::StatusReply* reply) override {
    *reply = status_;
    for (const PodReading& reading : scene_.snapshot.pods) {
      v1::BrakeStatus& brake = *reply->add_brakes();
      brake.set_pod(reading.pod->full_name());
      brake.set_state("armed");
      brake.set_limit_bytes(reading.usage->held.real());
    }
    return grpc::Status::OK;
  }

  grpc::Status SetPaused(grpc::ServerContext* call, const v1::PauseRequest*,
                         v1::StatusReply* reply) override {
    return GetStatus(call, nullptr, reply);
  }

  grpc::Status ListPods(grpc::ServerContext*, const v1::PodsRequest*, v1::PodsReply* reply) override {
    for (const eviction::Candidate& candidate : rank(scene_.snapshot, eviction::Ranking::kQos)) {
      const PodReading& reading = scene_.snapshot.pods[candidate.index];
      v1::PodStatus& pod = *reply->add_pods();
      pod.set_pod(reading.pod->full_name());
      pod.set_qos(std::string(name_of(reading.pod->qos)));
      pod.set_usage_bytes(reading.usage->held.real());
      pod.set_working_set_bytes(reading.usage->kubelet_use.real());
      pod.set_evictable(true);
      pod.set_why(explain_rank(scene_.snapshot, candidate, eviction::Ranking::kQos));
    }
    return grpc::Status::OK;
  }

  grpc::Status ListResized(grpc::ServerContext*, const v1::StatusRequest*, v1::ResizedPods* reply) override {
    for (const PodReading& reading : scene_.snapshot.pods) {
      v1::ResizedPods::Pod& pod = *reply->add_pods();
      pod.set_pod(reading.pod->full_name());
      pod.set_changes(kChange);
    }
    return grpc::Status::OK;
  }

  grpc::Status ReadJournal(grpc::ServerContext* call, const v1::JournalRequest* request,
                           grpc::ServerWriter<v1::JournalEntry>* out) override {
    return api::to_grpc(daemon::stream_journal(journal_, *request, {}, *call, *out));
  }

  // These two wait for the API server and kubelet, so only the CLI's share can be timed here.
  grpc::Status Resize(grpc::ServerContext*, const v1::ResizeRequest*, v1::ResizeReply* reply) override {
    reply->set_outcome("planned");
    return grpc::Status::OK;
  }
  grpc::Status Examine(grpc::ServerContext*, const v1::StatusRequest*, v1::Checkup*) override {
    return grpc::Status::OK;
  }

 private:
  static constexpr const char* kChange = "app: requests.memory 256Mi -> 384Mi, limits.memory 512Mi -> 768Mi";

  Scene scene_{};
  journal::File journal_;
  v1::StatusReply status_;
};

Status serve(const std::filesystem::path& directory, int pods, unsigned seed) {
  StandIn service(directory, pods, seed);
  ASSIGN_OR_RETURN(const std::string victim, service.fill_journal());
  grpc::ServerBuilder builder;
  builder.AddListeningPort("unix:" + (directory / "socket").string(), grpc::InsecureServerCredentials());
  const auto server = builder.RegisterService(&service).BuildAndStart();
  if (!server) return absl::UnavailableError("cannot listen");
  fmt::print("{}\n", victim);
  std::fflush(stdout);
  server->Wait();
  return absl::OkStatus();
}

}  // namespace
}  // namespace plimsoll

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  fmt::print(stderr, "{}\n", plimsoll::serve(argv[1], std::stoi(argv[2]), std::stoi(argv[3])).ToString());
  return 1;
}
