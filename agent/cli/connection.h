#pragma once

#include <functional>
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
  Result<v1::PodsReply> pods(const std::string& signal = "") const;
  Result<v1::StatusReply> set_paused(bool paused) const;
  Result<v1::ResizeReply> resize(const v1::ResizeRequest& request) const;

  Result<v1::ResizedPods> resized() const;
  Result<v1::Checkup> examine() const;
  Status read_journal(const v1::JournalRequest& request,
                      const std::function<void(const v1::JournalEntry&)>& each) const;

 private:
  struct Channel;
  std::unique_ptr<Channel> channel_;
};

}  // namespace plimsoll::cli
