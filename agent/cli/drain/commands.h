#pragma once

// `plimsoll cordon`, `uncordon` and `drain`.

#include <string>
#include <vector>

#include "agent/model/result.h"

namespace plimsoll::drain {

// As typed.
struct Options {
  std::string kubeconfig;
  std::string context;
  std::vector<std::string> nodes;
  std::string selector;
  // "none", "client" or "server".
  std::string dry_run = "none";
  bool json = false;

  // The rest are for a drain alone.
  std::string pod_selector;
  bool force = false;
  bool ignore_daemonsets = false;
  bool delete_emptydir_data = false;
  bool disable_eviction = false;
  int grace_period = -1;
  std::string timeout = "0s";
  int skip_wait_for_delete_timeout = 0;
  int chunk_size = 500;
};

// Only bad usage fails with InvalidArgument.
Status run_cordon(const Options& options, bool cordoned);
Status run_drain(const Options& options);

}  // namespace plimsoll::drain
