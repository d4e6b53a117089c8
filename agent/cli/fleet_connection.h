#pragma once

#include <functional>
#include <memory>

#include "agent/api/dial.h"
#include "agent/api/fleet.pb.h"
#include "agent/api/report.pb.h"

namespace plimsoll::cli {

// The aggregator. A failure says what to check.
class FleetConnection {
 public:
  explicit FleetConnection(api::AggregatorAccess access) : access_(std::move(access)) {}

  Result<v1::FleetStatus> status() const;
  Result<v1::FleetStatus> set_paused(bool paused) const;
  Result<v1::Report> report(const v1::ReportRequest& request) const;
  // An empty `node` means every node.
  Status read_journal(const std::string& node, const v1::JournalRequest& request,
                      const std::function<void(const v1::JournalEntry&)>& each) const;

 private:
  const api::AggregatorAccess access_;
};

}  // namespace plimsoll::cli
