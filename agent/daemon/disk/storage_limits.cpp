#include "agent/daemon/disk/storage_limits.h"

#include "agent/model/quantity.h"
#include "agent/model/text.h"

namespace plimsoll::daemon {
namespace {

Result<Bytes> parse_limit(const char* key, const std::string& text) {
  Result<Bytes> limit = parse_bytes(text);
  if (!limit.ok()) return within(key, limit.status());
  if (limit->count == 0) return invalid("{}: expected a limit above zero", key);
  return limit;
}

}  // namespace

Result<StorageLimits> storage_limits_of(const Pod& pod) {
  StorageLimits limits;
  if (pod.owner != Owner::kRuntime) return limits;
  if (const auto text = pod.annotated(annotation::kStorageLimit)) {
    ASSIGN_OR_RETURN(limits.whole_pod, parse_limit(annotation::kStorageLimit, *text));
  }
  const auto volumes = parse_pairs(pod.annotated(annotation::kVolumeLimits).value_or(""), '=');
  if (!volumes.ok()) return within(annotation::kVolumeLimits, volumes.status());
  for (const auto& [path, text] : *volumes) {
    ASSIGN_OR_RETURN(limits.volumes[path], parse_limit(annotation::kVolumeLimits, text));
  }
  return limits;
}

std::optional<std::string> excess_over(const StorageLimits& limits, const PodFindings& findings,
                                       const std::set<cgroups::Device>& disks) {
  for (const auto& [path, used] : findings.volumes) {
    if (limits.volumes.contains(path) && used > limits.volumes.at(path)) {
      return fmt::format("Usage of volume {} exceeds the limit {}. Plimsoll measured {}.", in_quotes(path),
                         to_quantity(limits.volumes.at(path)), approximately(used));
    }
  }
  Bytes used;
  for (const auto& [device, held] : findings.held) {
    if (disks.contains(device)) used += {held.bytes};
  }
  if (!limits.whole_pod || used <= *limits.whole_pod) return std::nullopt;
  return fmt::format("Pod ephemeral local storage usage exceeds the limit {}. Plimsoll measured {}.",
                     to_quantity(*limits.whole_pod), approximately(used));
}

}  // namespace plimsoll::daemon
