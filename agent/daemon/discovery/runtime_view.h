#pragma once

#include <csignal>
#include <functional>
#include <map>
#include <memory>

#include "agent/model/result.h"
#include "agent/threads/worker.h"
#include "cgroups/filesystem.h"
#include "cri/client.h"

namespace plimsoll::daemon {

struct RuntimeContainer {
  std::string name;
  cri::ContainerDetails details;
  // The image's.
  int stop_signal = SIGTERM;
  cgroups::Layer layer;
};

struct RuntimeState {
  // By pod UID: the ready sandbox, or else any.
  std::map<std::string, cri::Sandbox> sandboxes;
  // By id, the running ones.
  std::map<std::string, RuntimeContainer> containers;
  cri::Filesystems filesystems;
};

// Sandboxes and containers, as the runtime last showed them. It is asked when cgroups change, not on a timer.
class RuntimeView {
 public:
  explicit RuntimeView(const cri::Client& runtime) : runtime_(runtime) {}

  void start(std::function<void()> on_change);
  void stop() { worker_.stop(); }

  // Lists again, in the background.
  void invalidate();
  // Reads one container's resources again, now.
  Status reread(const std::string& container_id);

  std::shared_ptr<const RuntimeState> state() const { return state_.get(); }
  // The runtime's name and version. Nothing until it has answered, or failed to.
  std::optional<Result<std::string>> health() const { return health_.get(); }

 private:
  Duration step();
  Status list(bool reconnected);
  int stop_signal_of(const std::string& image) const;

  const cri::Client& runtime_;
  std::function<void()> on_change_;
  std::atomic<bool> stale_ = true;
  Shared<std::shared_ptr<const RuntimeState>> state_{std::make_shared<RuntimeState>()};
  Shared<std::optional<Result<std::string>>> health_;
  Worker worker_;
};

}  // namespace plimsoll::daemon
