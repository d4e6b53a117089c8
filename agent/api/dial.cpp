#include "agent/api/dial.h"

#include <absl/strings/ascii.h>
#include <grpcpp/client_context.h>
#include <grpcpp/create_channel.h>

#include <cstdlib>

#include "agent/kube/token.h"
#include "cgroups/file.h"

namespace plimsoll::api {
namespace {

// When a name server refuses, gRPC 1.51's own resolver shuts down a descriptor that it has closed, and which
// may by then be any socket of ours (grpc/grpc#33871). The choice must precede every thread and channel.
[[gnu::constructor]] void resolve_names_with_libc() { ::setenv("GRPC_DNS_RESOLVER", "native", 1); }

Result<std::string> read_pem(const std::filesystem::path& file, std::initializer_list<const char*> parts) {
  if (file.empty()) return "";
  ASSIGN_OR_RETURN(std::string text, cgroups::read_file(file));
  for (const char* part : parts) {
    if (!text.contains(fmt::format("{}-----", part)))
      return invalid("{} holds no {} in PEM form", file.string(), absl::AsciiStrToLower(part));
  }
  return text;
}

}  // namespace

Result<std::shared_ptr<grpc::Channel>> dial(const AggregatorAccess& access) {
  grpc::SslCredentialsOptions tls;
  ASSIGN_OR_RETURN(tls.pem_root_certs, read_pem(access.authority, {"CERTIFICATE"}));
  ASSIGN_OR_RETURN(tls.pem_cert_chain, read_pem(access.certificate, {"CERTIFICATE", "PRIVATE KEY"}));
  tls.pem_private_key = tls.pem_cert_chain;
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
  arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  // So that a peer that has vanished is noticed.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 75'000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  return grpc::CreateCustomChannel("dns:///" + access.address, grpc::SslCredentials(tls), arguments);
}

Status show_token(const AggregatorAccess& access, grpc::ClientContext& call) {
  if (access.token_file.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::string token, read_token(access.token_file));
  call.AddMetadata("authorization", "Bearer " + token);
  return absl::OkStatus();
}

Result<std::string> read_token(const std::filesystem::path& file) {
  constexpr std::size_t kShortest = 16;
  // gRPC takes 8 KiB of headers.
  ASSIGN_OR_RETURN(std::string token, kube::read_token(file, 7 << 10));
  if (token.size() >= kShortest) return token;
  return invalid("{}: expected a token of at least {} characters", file.string(), kShortest);
}

}  // namespace plimsoll::api
