#include "agent/aggregator/vpa/attempt.h"

#include <algorithm>
#include <cmath>

#include "agent/resize/refusal.h"

namespace plimsoll::aggregator::vpa {
namespace {

namespace reason = resize::reason;

bool is_among(const std::string& text, std::initializer_list<std::string_view> all) {
  return std::ranges::contains(all, text);
}

bool is_far(Sizes these, const Sizes& those) {
  bool far = these.size() != those.size();
  for (const auto& entry : those) {
    for_each_amount([&](const char*, auto one, auto) {
      const auto& a = these[entry.first].*one;
      const auto& b = entry.second.*one;
      far = far || (a && b ? std::abs(*a / *b - 1) >= kWorthwhile : a != b);
    });
  }
  return far;
}

}  // namespace

const char* Attempt::trouble_of(const Replica& replica, Duration settle, WallTime now) const {
  if (replica.last_shortage > last_shortage) return "ran short of memory";
  if (replica.state->restarts > restarts) return "restarted";
  if (!replica.state->ready_since && now >= since + (starts ? kLongestStart : settle)) return "is not ready";
  if (!starts && replica.throttled > throttled + kStarved) return "is starved of CPU";
  return nullptr;
}

bool Attempt::allows_order(const Sizes& wanted, WallTime now) const {
  if (stage != Stage::kRefused) return sizes != wanted;
  if (is_among(answer.reason, {reason::kQosChange, reason::kUnsupported})) return false;
  if (answer.reason.empty() || is_far(answer.sizes, wanted)) return true;
  if (met_an_outage()) return now >= answer.time + kRetry;
  const bool may_pass = !is_among(answer.reason, {reason::kInvalid, reason::kInfeasible,
                                                  reason::kStaticPolicy, reason::kRestartRequired});
  return now >= answer.time + kWatch && (may_pass || answer.sizes != wanted);
}

bool Attempt::met_an_outage() const {
  return stage == Stage::kRefused && answer.reason == reason::kUnavailable;
}

bool Attempt::cannot_fit() const {
  return stage == Stage::kRefused &&
         (lacked_room() ||
          is_among(answer.reason, {reason::kStaticPolicy, reason::kRestartRequired, reason::kUnsupported}));
}

bool Attempt::lacked_room() const {
  return is_among(answer.reason, {reason::kNoRoom, reason::kDeferred, reason::kInfeasible});
}

}  // namespace plimsoll::aggregator::vpa
