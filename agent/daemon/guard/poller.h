#pragma once

#include <sys/epoll.h>

#include <array>
#include <cstdint>

#include "agent/model/units.h"
#include "cgroups/file.h"

namespace plimsoll::daemon {

// What can wake the guard, as bits.
enum WakeCause : std::uint32_t { kByCommand = 1, kByProbe = 2, kByVictim = 4, kByBrake = 8 };

// A set of descriptors to sleep on. A descriptor leaves the set when it is closed.
class Poller {
 public:
  int descriptor() const { return epoll_.descriptor(); }

  // Adds the descriptor, or changes what it is watched for.
  void watch(int descriptor, std::uint32_t events, WakeCause cause) const {
    epoll_event wanted{.events = events, .data = {.u32 = cause}};
    if (::epoll_ctl(epoll_.descriptor(), EPOLL_CTL_MOD, descriptor, &wanted) != 0) {
      ::epoll_ctl(epoll_.descriptor(), EPOLL_CTL_ADD, descriptor, &wanted);
    }
  }

  // The causes that are ready; none after the timeout.
  std::uint32_t wait(Duration timeout) const {
    std::array<epoll_event, 64> ready;
    const auto milliseconds =
        std::chrono::ceil<std::chrono::milliseconds>(std::max(timeout, Duration::zero()));
    const int count =
        ::epoll_wait(descriptor(), ready.data(), ready.size(), static_cast<int>(milliseconds.count()));
    std::uint32_t causes = 0;
    for (int i = 0; i < count; ++i) causes |= ready[i].data.u32;
    return causes;
  }

 private:
  cgroups::File epoll_{::epoll_create1(EPOLL_CLOEXEC)};
};

}  // namespace plimsoll::daemon
