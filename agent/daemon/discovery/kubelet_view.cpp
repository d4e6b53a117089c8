#include "agent/daemon/discovery/kubelet_view.h"

#include <spdlog/spdlog.h>

namespace plimsoll::daemon {

kube::KubeletSources kubelet_sources(const Settings& settings, kube::KubeletSources running) {
  if (!settings.kubelet_config.empty()) running.file = settings.kubelet_config;
  if (!settings.kubelet_config_dir.empty()) running.drop_in_directory = settings.kubelet_config_dir;
  return running;
}

KubeletView::KubeletView(const Settings& settings) : settings_(settings) { look(); }

void KubeletView::start(std::function<void()> on_change) {
  worker_.start("kubelet", [this, on_change = std::move(on_change), started = Clock::now()]() -> Duration {
    if (look()) on_change();
    // At boot, kubelet may start after us. A search of /proc is too dear to keep up where there is none.
    return state().present || Clock::now() - started < 1min ? 5s : 60s;
  });
}

bool KubeletView::look() {
  if (pid_ && cgroups::read_file(fmt::format("/proc/{}/comm", *pid_)).value_or("") == "kubelet\n")
    return false;
  const auto process = kube::find_kubelet("/proc");
  pid_ = process ? std::optional(process->pid) : std::nullopt;
  const kube::KubeletSources sources =
      kubelet_sources(settings_, process ? process->sources : kube::KubeletSources{});
  State next = state();
  if (!process && (next.present || (sources.file.empty() && sources.drop_in_directory.empty()))) return false;
  next.present = true;
  if (const auto config = kube::load_kubelet_config(sources); config.ok()) {
    next.config = *config;
    next.source = sources.file.empty() ? std::string("its flags") : sources.file.string();
    spdlog::info("read kubelet's configuration from {}", *next.source);
  } else {
    pid_.reset();
    if (std::exchange(next.source, config.status()).status() == config.status()) return false;
    spdlog::warn("cannot read kubelet's configuration, and will keep trying: {}",
                 message_of(config.status()));
  }
  state_.write([&next](State& state) { state = next; });
  return true;
}

}  // namespace plimsoll::daemon
