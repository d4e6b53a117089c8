#pragma once

#include <filesystem>
#include <string>

#include "agent/model/result.h"

namespace plimsoll::cli {

// Stops the DaemonSet while its pods still have their rights, takes off whatever marks they leave on nodes,
// and prints the pods that stay resized.
Status uninstall(const std::filesystem::path& kubeconfig, const std::string& context,
                 const std::string& namespace_name);

}  // namespace plimsoll::cli
