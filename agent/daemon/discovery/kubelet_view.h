#pragma once

#include <functional>

#include "agent/kube/kubelet_config.h"
#include "agent/settings/settings.h"
#include "agent/threads/worker.h"

namespace plimsoll::daemon {

// Kubelet's configuration, read again whenever kubelet has restarted.
class KubeletView {
 public:
  struct State {
    // Until it has been read, no line is assumed.
    kube::KubeletConfig config{.hard_lines = {}};
    // A kubelet has been seen, or the settings name its files.
    bool present = false;
    // Where the configuration came from, or why it could not be read.
    Result<std::string> source = std::string("none found");
  };

  // Looks once, at once.
  explicit KubeletView(const Settings& settings);

  void start(std::function<void()> on_change);
  void stop() { worker_.stop(); }
  State state() const { return state_.get(); }

 private:
  bool look();

  const Settings& settings_;
  std::optional<pid_t> pid_;
  Shared<State> state_;
  Worker worker_;
};

// The files that the settings name, in place of those of `running`.
kube::KubeletSources kubelet_sources(const Settings& settings, kube::KubeletSources running);

}  // namespace plimsoll::daemon
