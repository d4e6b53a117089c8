#include "agent/kube/kubelet_config.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <set>

#include "agent/kube/yaml.h"
#include "agent/model/text.h"
#include "cgroups/file.h"

namespace plimsoll::kube {
namespace {

namespace fs = std::filesystem;

std::map<std::string, std::string> parse_flags(const std::string& command_line) {
  const std::vector<std::string> words = absl::StrSplit(command_line, absl::ByChar('\0'));
  std::map<std::string, std::string> flags;
  for (std::size_t i = 1; i < words.size(); ++i) {
    if (!words[i].starts_with("--")) continue;
    const std::size_t equals = words[i].find('=');
    std::string name = words[i].substr(2, equals - 2);
    std::ranges::replace(name, '_', '-');
    if (equals != std::string::npos) {
      flags[name] = words[i].substr(equals + 1);
    } else if (i + 1 < words.size() && !words[i + 1].starts_with("--")) {
      flags[name] = words[++i];
    }
  }
  return flags;
}

// Its configuration decides when pods die, so a name alone is not enough.
bool is_node_kubelet(const fs::path& process) {
  if (cgroups::read_file(process / "comm").value_or("") != "kubelet\n") return false;
  const std::string status = cgroups::read_file(process / "status").value_or("");
  const auto cgroup = cgroups::read_file(process / "cgroup");
  const bool in_our_pid_namespace = status.contains("\nNSpid:\t" + process.filename().string() + "\n");
  return status.contains("\nUid:\t0\t") && in_our_pid_namespace && cgroup.ok() &&
         !cgroup->contains("kubepods");
}

fs::path as_seen_by(const fs::path& process, const fs::path& path) {
  if (path.empty()) return {};
  return process / (path.is_absolute() ? "root" : "cwd") / path.relative_path();
}

// One that we do not know may pin containers too.
bool is_static_policy(const std::string& policy) {
  return !policy.empty() && absl::AsciiStrToLower(policy) != "none";
}

// Kubelet passes over a key that it does not know, so a misspelt one is not in force and is no error here.
Status apply_file(const Yaml& file, bool is_drop_in, KubeletConfig& config) {
  if (const std::string& kind = file.at({"kind"}).text(); kind != "KubeletConfiguration") {
    return invalid("kind: expected KubeletConfiguration, not {}", in_quotes(kind));
  }
  if (const Yaml& hard = file.at({"evictionHard"}); !hard.is_null()) {
    const auto thresholds = eviction::parse_thresholds(hard.text_map());
    if (!thresholds.ok()) return within("evictionHard", thresholds.status());
    // A drop-in merges into what is there. The main file drops the defaults unless it asks to keep them.
    const bool merges = is_drop_in || file.at({"mergeDefaultEvictionSettings"}).flag();
    if (!merges) config.hard_lines.clear();
    for (const auto& [signal, line] : *thresholds) config.hard_lines[signal] = line;
  }
  const auto read = [&file](Yaml::Keys keys, const auto& assign) {
    if (const std::string& text = file.at(keys).text(); !text.empty()) assign(text);
  };
  read({"cgroupRoot"}, [&](const std::string& text) { config.cgroup_root = text; });
  read({"containerRuntimeEndpoint"}, [&](const std::string& text) { config.runtime_endpoint = text; });
  read({"cpuManagerPolicy"},
       [&](const std::string& text) { config.static_cpu_manager = is_static_policy(text); });
  read({"memoryManagerPolicy"},
       [&](const std::string& text) { config.static_memory_manager = is_static_policy(text); });
  read({"memorySwap", "swapBehavior"},
       [&](const std::string& text) { config.limited_swap = text == "LimitedSwap"; });
  return absl::OkStatus();
}

Status apply_flags(const std::map<std::string, std::string>& flags, KubeletConfig& config) {
  for (const auto& [name, text] : flags) {
    if (name == "root-dir") config.root_directory = text;
    if (name == "cgroup-root") config.cgroup_root = text;
    if (name == "container-runtime-endpoint") config.runtime_endpoint = text;
    if (name == "hostname-override") config.node_name = absl::AsciiStrToLower(text);
    if (name == "cpu-manager-policy") config.static_cpu_manager = is_static_policy(text);
    if (name == "memory-manager-policy") config.static_memory_manager = is_static_policy(text);
    if (name == "eviction-hard") {
      const auto thresholds = eviction::parse_thresholds(std::string_view(text));
      if (!thresholds.ok()) return within("kubelet's --eviction-hard", thresholds.status());
      config.hard_lines = *thresholds;
    }
  }
  return absl::OkStatus();
}

Result<std::set<fs::path>> drop_ins(const fs::path& directory) {
  std::set<fs::path> files;
  if (directory.empty()) return files;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(directory, error), end; !error && entry != end;
       entry.increment(error)) {
    if (entry->path().extension() == ".conf") files.insert(entry->path());
  }
  if (error) return invalid("cannot list {}: {}", directory.string(), error.message());
  return files;
}

}  // namespace

eviction::Threshold KubeletConfig::line_for(Signal signal) const {
  if (signal == Signal::kAllocatablePids) return {};
  // Kubelet ignores what is set for these. Where layers are not with the images, it copies nodefs.
  if (signal == Signal::kContainerFs) signal = Signal::kNodeFs;
  if (signal == Signal::kContainerFsInodes) signal = Signal::kNodeFsInodes;
  return eviction::value_for(signal, hard_lines).value_or(eviction::Threshold{});
}

std::optional<KubeletProcess> find_kubelet(const fs::path& proc) {
  std::error_code error;
  for (fs::directory_iterator entry(proc, error), end; !error && entry != end; entry.increment(error)) {
    const fs::path& process = entry->path();
    const auto pid = cgroups::parse_number(process.filename().string());
    if (!pid || !is_node_kubelet(process)) continue;
    auto flags = parse_flags(cgroups::read_file(process / "cmdline").value_or(""));
    return KubeletProcess{
        static_cast<pid_t>(*pid),
        {as_seen_by(process, flags["config"]), as_seen_by(process, flags["config-dir"]), flags}};
  }
  return std::nullopt;
}

Result<KubeletConfig> load_kubelet_config(const KubeletSources& sources) {
  KubeletConfig config;
  const auto apply = [&config](const fs::path& path, bool is_drop_in) {
    // Kubelet only warns of a repeated key.
    return read_yaml_map(
        path, [&](const Yaml& file) { return apply_file(file, is_drop_in, config); }, Repeats::kLastWins);
  };
  if (!sources.file.empty()) RETURN_IF_ERROR(apply(sources.file, false));
  ASSIGN_OR_RETURN(const std::set<fs::path> files, drop_ins(sources.drop_in_directory));
  for (const fs::path& path : files) RETURN_IF_ERROR(apply(path, true));
  RETURN_IF_ERROR(apply_flags(sources.flags, config));
  return config;
}

}  // namespace plimsoll::kube
