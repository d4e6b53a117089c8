#pragma once

#include <grpcpp/support/status.h>

#include "agent/model/result.h"

namespace plimsoll::api {

inline grpc::Status to_grpc(const Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()), message_of(status)};
}

inline Status from_grpc(const grpc::Status& status) {
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

}  // namespace plimsoll::api
