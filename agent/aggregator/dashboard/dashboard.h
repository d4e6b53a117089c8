#pragma once

#include "agent/aggregator/dashboard/pages.h"
#include "agent/serving/web.h"

namespace plimsoll::aggregator::dashboard {

// Given the Authorization header, it fails for a caller that may not read.
using Admit = std::function<Status(const std::string& authorization)>;

// Null for an address that is switched off.
Result<std::unique_ptr<WebServer>> serve(const Address& address, const Sources& sources, const Admit& admit);

}  // namespace plimsoll::aggregator::dashboard
