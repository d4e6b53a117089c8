#pragma once

#include "agent/daemon/base/mode.h"
#include "agent/daemon/base/recorder.h"
#include "agent/daemon/discovery/directory.h"

namespace plimsoll::daemon {

// Frees a disk of dead containers with their logs, then of unused images, until it has room enough.
class Sweeper {
 public:
  struct Parts {
    const Mode& mode;
    const cri::Client& runtime;
    const Directory& directory;
    const ClusterView& view;
    Recorder& recorder;
    std::function<void()> on_stock;
  };
  // What could be removed, as last seen.
  struct Stock {
    Time taken_at;
    bool containers = false;
    bool images = false;
    // When something was last removed.
    Time removed_at;
  };
  struct Need {
    cgroups::Path directory;
    bool holds_images = false;
    // How much should be available.
    Quantity goal;
  };

  explicit Sweeper(Parts parts) : parts_(std::move(parts)) {}

  void start();
  void stop();

  Stock stock() const { return stock_.get(); }
  // Takes stock again in the background, unless that was done within `age`.
  void restock(Duration age);
  void sweep(Signal signal, Need need);
  // Removes the pod's containers once it has ended, even if the shortage has by then.
  void clear_after(const std::string& victim_uid);

 private:
  struct Leftovers {
    std::vector<cri::Container> containers;
    std::vector<cri::Image> images;
  };

  Duration step();
  bool has_ended(const cri::Sandbox& sandbox) const;
  Result<Leftovers> find_leftovers();
  // Gives how many it removed.
  template <class Item>
  int remove_until(const std::vector<Item>& items, const std::function<bool()>& done,
                   const std::function<Status(const Item&)>& remove);
  Status remove_with_logs(const cri::Container& container) const;
  void relieve(Signal signal, const Need& need);
  void clear_ended_victims();

  const Parts parts_;
  Shared<Stock> stock_;
  Shared<std::map<Signal, Need>> needs_;
  // When each was evicted, by UID.
  Shared<std::map<std::string, Time>> victims_;
  std::atomic<bool> restock_wanted_ = false;
  std::atomic<bool> stopping_ = false;
  // By id. Nothing until the first listing, whose images count as old.
  std::optional<std::map<std::string, Time>> image_seen_at_;
  std::map<std::string, Time> tried_at_;
  Time removed_at_;
  Worker worker_;
};

}  // namespace plimsoll::daemon
