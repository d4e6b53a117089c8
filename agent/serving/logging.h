#pragma once

#include <string>

namespace plimsoll {

// Sends the log to standard error through a bounded queue, so that a stuck reader stalls nobody.
void start_logging(bool as_json, const std::string& level);

}  // namespace plimsoll
