#pragma once

// Kubelet's effective configuration: its defaults, then its file, its drop-ins and its flags.

#include <sys/types.h>

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "agent/eviction/threshold.h"
#include "agent/model/result.h"

namespace plimsoll::kube {

struct KubeletConfig {
  eviction::Thresholds hard_lines = {{"memory.available", {.quantity = 100_MiB}},
                                     {"nodefs.available", {.share = 0.1}},
                                     {"nodefs.inodesFree", {.share = 0.05}},
                                     {"imagefs.available", {.share = 0.15}},
                                     {"imagefs.inodesFree", {.share = 0.05}}};
  std::filesystem::path root_directory = "/var/lib/kubelet";
  std::string cgroup_root;
  std::string runtime_endpoint;
  std::string node_name;
  bool static_cpu_manager = false;
  bool static_memory_manager = false;
  bool limited_swap = false;

  bool operator==(const KubeletConfig&) const = default;
  // Off (zero) where kubelet has none.
  eviction::Threshold line_for(Signal signal) const;
};

struct KubeletSources {
  std::filesystem::path file;
  std::filesystem::path drop_in_directory;
  // By name, without the dashes.
  std::map<std::string, std::string> flags;
};

struct KubeletProcess {
  pid_t pid = 0;
  // Its paths lead through /proc, so they hold in any mount namespace.
  KubeletSources sources;
};

// The node's own kubelet under `proc`. A process in a pod cannot pass for it.
std::optional<KubeletProcess> find_kubelet(const std::filesystem::path& proc);

Result<KubeletConfig> load_kubelet_config(const KubeletSources& sources);

}  // namespace plimsoll::kube
