// Usage: live_daemons ADDRESS AUTHORITY DIRECTORY
//
// For each NODE.pem in the directory, a connection that sends the Upstream message in NODE.bin each second.
// After each round it prints how many it has sent. Python cannot send thousands a second.

#include <grpcpp/channel.h>

#include <cstdio>
#include <list>
#include <thread>

#include "agent/api/dial.h"
#include "agent/api/fleet.grpc.pb.h"
#include "agent/model/units.h"
#include "cgroups/file.h"

namespace plimsoll {
namespace {

struct Daemon {
  grpc::ClientContext call;
  std::unique_ptr<grpc::ClientReaderWriter<v1::Upstream, v1::Downstream>> stream;
  v1::Upstream message;
};

Status connect(const api::AggregatorAccess& access, Daemon& daemon) {
  std::filesystem::path file = access.certificate;
  ASSIGN_OR_RETURN(const std::string message, cgroups::read_file(file.replace_extension("bin")));
  ASSIGN_OR_RETURN(const auto channel, api::dial(access));
  daemon.stream = v1::Fleet::Stub(channel).Connect(&daemon.call);
  v1::Upstream hello;
  hello.mutable_hello()->set_node(file.stem());
  v1::Downstream welcome;
  if (daemon.message.ParseFromString(message) && daemon.stream->Write(hello) && daemon.stream->Read(&welcome))
    return absl::OkStatus();
  return absl::UnavailableError("no welcome for " + file.string());
}

Status run(const char* address, const char* authority, const char* directory) {
  std::list<Daemon> daemons;
  for (const auto& entry : std::filesystem::directory_iterator(directory)) {
    if (entry.path().extension() != ".pem") continue;
    RETURN_IF_ERROR(connect({.address = address, .authority = authority, .certificate = entry.path()},
                            daemons.emplace_back()));
  }
  for (std::int64_t sent = 0;;) {
    Time due = Clock::now();
    for (Daemon& daemon : daemons) {
      std::this_thread::sleep_until(due += Duration(1s) / std::ssize(daemons));
      if (!daemon.stream->Write(daemon.message)) return absl::UnavailableError("the aggregator hung up");
      ++sent;
    }
    fmt::print("{}\n", sent);
    if (std::fflush(stdout) != 0) return absl::OkStatus();
  }
}

}  // namespace
}  // namespace plimsoll

int main(int argc, char** argv) {
  const plimsoll::Status status = argc == 4 ? plimsoll::run(argv[1], argv[2], argv[3])
                                            : plimsoll::invalid("expected ADDRESS AUTHORITY DIRECTORY");
  if (!status.ok()) fmt::print(stderr, "live_daemons: {}\n", plimsoll::message_of(status));
  return status.ok() ? 0 : 1;
}
