#include "agent/kube/credential_plugin.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>

#include "agent/kube/json.h"
#include "agent/model/text.h"
#include "cgroups/file.h"

namespace plimsoll::kube {
namespace {

using Command = CredentialPlugin::Command;
using Grant = CredentialPlugin::Grant;
using nlohmann::json;

std::vector<std::string> environment_for(const Command& command) {
  json request = {{"apiVersion", command.api_version}, {"kind", "ExecCredential"}};
  request["spec"]["interactive"] = command.interactive;
  if (!command.cluster.empty()) request["spec"]["cluster"] = json::parse(command.cluster);
  auto added = command.environment;
  added["KUBERNETES_EXEC_INFO"] = encode(request);
  std::vector<std::string> lines;
  for (char* const* line = environ; *line != nullptr; ++line) {
    if (!added.contains(std::string(*line, std::strcspn(*line, "=")))) lines.emplace_back(*line);
  }
  for (const auto& [name, value] : added) lines.push_back(fmt::format("{}={}", name, value));
  return lines;
}

std::vector<char*> pointers_to(const std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1);
  std::ranges::transform(texts, pointers.begin(),
                         [](const std::string& text) { return const_cast<char*>(text.c_str()); });
  return pointers;
}

Result<pid_t> start(const Command& command, const cgroups::File& output) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output.descriptor(), STDOUT_FILENO);
  if (!command.interactive)
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  pid_t child = 0;
  const int error =
      posix_spawnp(&child, command.words.front().c_str(), &actions, nullptr,
                   pointers_to(command.words).data(), pointers_to(environment_for(command)).data());
  posix_spawn_file_actions_destroy(&actions);
  if (error == 0) return child;
  return invalid("cannot run it: {}{}", std::strerror(error),
                 command.install_hint.empty() ? "" : ". " + printable(command.install_hint));
}

Result<std::string> output_of(const Command& command) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return cgroups::errno_status("cannot make a pipe");
  const cgroups::File reader(ends[0]);
  const Result<pid_t> child = start(command, cgroups::File(ends[1]));
  if (!child.ok()) return child.status();
  std::string output;
  std::array<char, 4096> chunk{};
  while (output.size() <= CredentialPlugin::kLargestOutput) {
    const ssize_t size = ::read(reader.descriptor(), chunk.data(), chunk.size());
    if (size > 0) output.append(chunk.data(), size);
    if (size == 0 || (size < 0 && errno != EINTR)) break;
  }
  const bool too_large = output.size() > CredentialPlugin::kLargestOutput;
  if (too_large) ::kill(*child, SIGKILL);
  int ending = 0;
  while (::waitpid(*child, &ending, 0) < 0 && errno == EINTR) continue;
  if (too_large)
    return invalid("it printed more than the limit of {} MiB", CredentialPlugin::kLargestOutput >> 20);
  if (WIFSIGNALED(ending)) return invalid("signal {} ended it", WTERMSIG(ending));
  if (WEXITSTATUS(ending) != 0) return invalid("it failed with exit code {}", WEXITSTATUS(ending));
  return output;
}

Result<Grant> ask(const Command& command) {
  ASSIGN_OR_RETURN(const std::string output, output_of(command));
  try {
    const json reply = json::parse(output);
    if (const std::string version = text_at(reply, {"apiVersion"}); version != command.api_version) {
      return invalid("it answered with apiVersion {}, and the kubeconfig expects {}", in_quotes(version),
                     in_quotes(command.api_version));
    }
    const json& status = at(reply, {"status"});
    Grant grant{text_at(status, {"token"}), text_at(status, {"clientCertificateData"}),
                text_at(status, {"clientKeyData"})};
    if (grant.certificate.empty() != grant.key.empty() || (grant.token.empty() && grant.key.empty()))
      return invalid("it gave neither a token nor a certificate with its key");
    if (!at(status, {"expirationTimestamp"}).is_null())
      grant.expiry = time_at(status, {"expirationTimestamp"});
    return grant;
  } catch (const json::exception&) {
    // The library's message quotes the output, which may hold a credential.
    return invalid("what it printed is not an ExecCredential in JSON");
  }
}

}  // namespace

Result<Grant> CredentialPlugin::grant() {
  const std::scoped_lock lock(mutex_);
  if (grant_ && (!grant_->expiry || std::chrono::system_clock::now() < *grant_->expiry)) return *grant_;
  auto fresh = ask(command_);
  if (!fresh.ok()) {
    return absl::UnauthenticatedError(fmt::format(
        "the credential plugin {}: {}", in_quotes(command_.words.front()), message_of(fresh.status())));
  }
  grant_ = *fresh;
  return fresh;
}

void CredentialPlugin::forget() {
  const std::scoped_lock lock(mutex_);
  grant_.reset();
}

}  // namespace plimsoll::kube
