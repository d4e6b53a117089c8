#pragma once

// All that passes between the guard and the other threads.

#include <functional>
#include <variant>

#include "agent/daemon/discovery/pod_table.h"
#include "agent/daemon/guard/brake_table.h"
#include "agent/eviction/victims.h"

namespace plimsoll::daemon {

// A snapshot with the table that it points into. Its pods are in the table's order.
struct Observation {
  TablePointer table;
  Snapshot snapshot;
  // What was available in each second before.
  std::vector<Quantity> minute;
  // Where nothing cures a shortage: the command outside the pods that has been adding most, if any.
  std::string outsider;
};

namespace command {
// Keep killing whatever runs in this pod, until released.
struct Hold {
  std::string uid;
};
struct Release {
  std::string uid;
};
struct Observe {
  std::uint64_t ticket = 0;
  ResourceKind kind = ResourceKind::kMemory;
  bool with_pods = false;
};
// A decision about a disk, which the guard must not wait on.
struct CarryOut {
  Observation observation;
  eviction::Decision decision;
  bool margin_lasts = false;
};
// The pod has passed a storage limit of its own.
struct EnforceLimit {
  EntryPointer victim;
  std::string message;
};
// An eviction by an earlier run of the daemon, which counts towards the cap.
struct CountEviction {
  Time time;
};
}  // namespace command

using Command = std::variant<TablePointer, BrakesPointer, command::Hold, command::Release, command::Observe,
                             command::CarryOut, command::EnforceLimit, command::CountEviction>;

namespace report {
struct Observed {
  std::uint64_t ticket = 0;
  Observation observation;
};
// The decision's victims are those that were acted on, or in a dry run would have been.
struct Decided {
  Observation observation;
  eviction::Decision decision;
  bool acted = false;
};
struct LimitEnforced {
  EntryPointer victim;
  std::string message;
  bool acted = false;
};
struct Capped {};
struct Killed {
  EntryPointer victim;
};
struct Emptied {};
struct CacheToReclaim {
  Bytes amount;
};
struct Braked {
  enum class Result { kLifted, kAskedForLift, kNoMargin, kNoRoom, kWaitedTooLong, kLimitChanged };
  BrakesPointer table;
  const Brake* brake = nullptr;
  Result result = Result::kLifted;
  Bytes demand;
  Bytes new_limit;
};
}  // namespace report

using Report = std::variant<report::Observed, report::Decided, report::LimitEnforced, report::Capped,
                            report::Killed, report::Emptied, report::CacheToReclaim, report::Braked>;

using Reporter = std::function<void(Report)>;

// For std::visit.
template <class... Handlers>
struct Overloaded : Handlers... {
  using Handlers::operator()...;
};
template <class... Handlers>
Overloaded(Handlers...) -> Overloaded<Handlers...>;

}  // namespace plimsoll::daemon
