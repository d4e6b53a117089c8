#pragma once

#include "agent/daemon/guard/messages.h"
#include "agent/daemon/guard/poller.h"
#include "ebpf/probes.h"

namespace plimsoll::daemon {

// Answers a brake that bites: lifts the limit, or lets the brake go. For the guard alone.
class Lifter {
 public:
  // What the node can give, before anything promised to earlier rescues.
  struct Room {
    // Available memory above the lines that no pod's request covers.
    Bytes margin;
    std::optional<Bytes> unrequested;
  };

  // `probes` may be null.
  Lifter(const Poller& poller, const Reporter& report, ebpf::Probes* probes,
         std::function<Room()> measure_room)
      : poller_(poller), report_(report), probes_(probes), measure_room_(std::move(measure_room)) {}

  void replace(const BrakesPointer& brakes);

  // `causes` is why the guard woke. Says when to call again at the latest.
  Time tend(std::uint32_t causes, Time now);

 private:
  // How much more unreclaimable memory would be real demand, if this brake has only met cache.
  std::optional<Bytes> inspect(const Brake& brake, Time now);
  void answer_demand(const Brake& brake, Bytes demand, Time now);
  Room less_promises(Room room) const;
  void finish(const Brake& brake, report::Braked::Result result, Bytes demand, Bytes new_limit = {});

  const Poller& poller_;
  const Reporter& report_;
  ebpf::Probes* const probes_;
  const std::function<Room()> measure_room_;
  // Every brake's memory.events, so that all can be muted at once while a container streams files.
  const Poller events_;
  BrakesPointer brakes_ = std::make_shared<BrakeTable>();
  Time events_muted_until_;
  Time probe_muted_until_;
  bool listening_ = false;
  bool any_holding_ = false;
};

}  // namespace plimsoll::daemon
