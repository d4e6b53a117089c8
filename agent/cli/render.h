#pragma once

// The daemon's replies, for a terminal.

#include <string>

#include "agent/api/fleet.pb.h"

namespace plimsoll::cli {

std::string render_json(const google::protobuf::Message& reply, bool one_line = false);
std::string render_status(const v1::StatusReply& status);
std::string render_fleet(const v1::FleetStatus& status);
std::string render_mode(const v1::StatusReply& status);
std::string render_rank(const v1::PodsReply& reply);
// The largest `most_pods`.
std::string render_top(const v1::PodsReply& reply, std::size_t most_pods);
std::string render_resized(const v1::ResizedPods& reply);
std::string render_resize(const v1::ResizeReply& reply);

}  // namespace plimsoll::cli
