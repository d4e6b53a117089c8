#include "agent/cli/resize_options.h"

#include <algorithm>

#include "agent/api/recommendation.h"
#include "agent/kube/vpa.h"
#include "agent/model/quantity.h"
#include "agent/model/text.h"

namespace plimsoll::cli {
namespace {

Status parse_amounts(const std::string& text, v1::Amounts& amounts) {
  ASSIGN_OR_RETURN(const auto pairs, parse_pairs(text, '='));
  for (const auto& [resource, quantity] : pairs) {
    if (resource == "cpu") {
      ASSIGN_OR_RETURN(const Millicores cpu, parse_millicores(quantity));
      amounts.set_cpu_millicores(cpu.count);
    } else if (resource == "memory") {
      ASSIGN_OR_RETURN(const Bytes memory, parse_bytes(quantity));
      // Valid in Kubernetes, and never what was meant.
      if (memory < 1_MiB)
        return invalid("memory={} is under 1Mi; expected a quantity with a unit, such as 256Mi",
                       printable(quantity));
      amounts.set_memory_bytes(memory.count);
    } else {
      return invalid("expected cpu or memory, not {}", in_quotes(resource));
    }
  }
  return absl::OkStatus();
}

Status add_recommendations(const std::string& file, v1::ResizeRequest& request) {
  ASSIGN_OR_RETURN(const auto recommendations, kube::load_recommendations(file == "-" ? "/dev/stdin" : file));
  for (const resize::Recommendation& recommendation : recommendations)
    *request.add_recommendations() = api::to_message(recommendation);
  return absl::OkStatus();
}

}  // namespace

Result<v1::ResizeRequest> to_request(const ResizeOptions& options) {
  if (std::ranges::count(options.pod, '/') != 1)
    return invalid("expected NAMESPACE/POD, such as default/web-0, not {}", in_quotes(options.pod));
  v1::ResizeRequest request;
  request.set_pod(printable(options.pod));
  for (const std::string& container : options.containers) request.add_containers(printable(container));
  request.set_dry_run(options.dry_run);
  request.set_allow_restart(options.allow_restart);
  if (!options.vpa_file.empty()) {
    RETURN_IF_ERROR(add_recommendations(options.vpa_file, request));
    return request;
  }
  if (const Status status = parse_amounts(options.requests, *request.mutable_requests()); !status.ok())
    return within("--requests", status);
  if (const Status status = parse_amounts(options.limits, *request.mutable_limits()); !status.ok())
    return within("--limits", status);
  if (request.requests().ByteSizeLong() + request.limits().ByteSizeLong() == 0)
    return invalid("expected --requests, --limits or --from-vpa");
  return request;
}

}  // namespace plimsoll::cli
