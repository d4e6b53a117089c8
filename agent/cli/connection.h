#pragma once

#include <memory>
#include <string>

#include "agent/api/node.pb.h"
#include "agent/model/result.h"

namespace plimsoll::cli {

// The daemon on this node. A failure says what to check.
class Connection {
 public:
  explicit Connection(const std::string& socket);
  ~Connection();

  Result<v1::StatusReply> status() const;
  Result<v1::PodsReply> pods() const;
  Result<v1::StatusReply> set_paused(bool paused) const;
  Result<v1::ResizeReply> resize(const v1::ResizeRequest& request) const;

 private:
  struct Channel;
  std::unique_ptr<Channel> channel_;
};

}  // namespace plimsoll::cli
