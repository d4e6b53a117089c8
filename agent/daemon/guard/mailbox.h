#pragma once

#include <array>
#include <atomic>
#include <optional>

namespace plimsoll::daemon {

// A lock-free queue from one thread to another. The receiver reads each message in place and the sender
// destroys it later, so neither frees the other's memory, which would take the other's allocator lock.
template <class Message, std::size_t Capacity>
class Mailbox {
 public:
  // For the sender. False, and `message` is untouched, if the box is full.
  bool send(Message& message) {
    discard_received();
    const std::size_t next = sent_.load(std::memory_order_relaxed);
    if (next - discarded_ == Capacity) return false;
    slots_[next % Capacity] = std::move(message);
    sent_.store(next + 1, std::memory_order_release);
    return true;
  }

  // For the sender.
  void discard_received() {
    for (const std::size_t done = received_.load(std::memory_order_acquire); discarded_ < done;
         ++discarded_) {
      slots_[discarded_ % Capacity].reset();
    }
  }

  // For the receiver.
  template <class Reader>
  void receive_all(Reader read) {
    for (std::size_t next = received_.load(std::memory_order_relaxed);
         next < sent_.load(std::memory_order_acquire);) {
      read(std::as_const(*slots_[next % Capacity]));
      received_.store(++next, std::memory_order_release);
    }
  }

 private:
  std::array<std::optional<Message>, Capacity> slots_;
  std::atomic<std::size_t> sent_ = 0;
  std::atomic<std::size_t> received_ = 0;
  std::size_t discarded_ = 0;
};

}  // namespace plimsoll::daemon
