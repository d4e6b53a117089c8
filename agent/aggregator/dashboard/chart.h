#pragma once

#include <span>

#include "agent/aggregator/dashboard/html.h"
#include "agent/aggregator/history/values.h"

namespace plimsoll::aggregator::dashboard {

// Use against request, limit and recommendation, with a legend. Points are oldest first, and each lasts
// `step`.
Html cpu_chart(std::span<const Point> points, Duration step, std::optional<Millicores> recommended);
Html memory_chart(std::span<const Point> points, Duration step, std::optional<Bytes> recommended);

}  // namespace plimsoll::aggregator::dashboard
