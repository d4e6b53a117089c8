#pragma once

#include "agent/aggregator/aggregator.h"
#include "agent/serving/web.h"

namespace plimsoll::aggregator {

Result<std::unique_ptr<WebServer>> serve_metrics(const Aggregator& aggregator);

}  // namespace plimsoll::aggregator
