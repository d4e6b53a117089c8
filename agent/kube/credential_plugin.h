#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "agent/model/result.h"
#include "agent/model/units.h"

namespace plimsoll::kube {

// A kubeconfig's `exec` program, which prints an ExecCredential. Safe to share between threads.
class CredentialPlugin {
 public:
  static constexpr std::size_t kLargestOutput = 1 << 20;

  struct Command {
    // The program first.
    std::vector<std::string> words;
    std::map<std::string, std::string> environment;
    std::string api_version;
    // Whether it may read our standard input.
    bool interactive = false;
    // JSON that describes the cluster, if it asks for that.
    std::string cluster;
    std::string install_hint;
  };

  struct Grant {
    std::string token;
    std::string certificate;
    std::string key;
    std::optional<WallTime> expiry;
  };

  explicit CredentialPlugin(Command command) : command_(std::move(command)) {}

  // Runs the program, unless its last grant still holds. It has no time limit, as a person may be logging in.
  Result<Grant> grant();
  void forget();

 private:
  const Command command_;
  std::mutex mutex_;
  std::optional<Grant> grant_;
};

}  // namespace plimsoll::kube
