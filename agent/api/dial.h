#pragma once

// How daemons and the CLI reach the aggregator.

#include <filesystem>
#include <memory>
#include <string>

#include "agent/model/result.h"

namespace grpc {
class Channel;
class ClientContext;
}  // namespace grpc

namespace plimsoll::api {

// The files are read at each use, so they may be rotated.
struct AggregatorAccess {
  // HOST:PORT.
  std::string address;
  // Unset: the system's authorities.
  std::filesystem::path authority;
  // A client certificate and its key, in one file.
  std::filesystem::path certificate;
  std::filesystem::path token_file;
};

Result<std::shared_ptr<grpc::Channel>> dial(const AggregatorAccess& access);
// Does nothing if there is no token file.
Status show_token(const AggregatorAccess& access, grpc::ClientContext& call);

// One line of printable ASCII, however the file was saved.
Result<std::string> read_token(const std::filesystem::path& file);

}  // namespace plimsoll::api
