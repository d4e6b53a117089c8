#pragma once

// What right-sizing would do for each node.

#include "agent/aggregator/history/history.h"
#include "agent/aggregator/report/survey.h"

namespace plimsoll::aggregator::report {

// `rows` are in the order of their keys.
NodeSurvey survey_nodes(const History& history, std::span<const Assessment> rows);

}  // namespace plimsoll::aggregator::report
