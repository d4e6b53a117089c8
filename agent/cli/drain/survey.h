#pragma once

// Reads from the API server what a drain needs, and no more.

#include "agent/drain/cluster.h"
#include "agent/kube/http.h"

namespace plimsoll::drain {

// The nodes of these names or, with none, those that the selector picks.
Result<std::vector<Node>> find_nodes(kube::Http& api, const std::vector<std::string>& names,
                                     const kube::Selector& selector, int page_size);

// Only `drained` and their pods. It needs no more rights than kubectl's drain does.
Result<Cluster> survey_nodes(kube::Http& api, std::vector<Node> drained, int page_size);

// The whole cluster, as it would be with `drained` cordoned.
Result<Cluster> survey_cluster(kube::Http& api, std::vector<Node> drained, int page_size);

// Without their needs.
Result<std::vector<Pod>> pods_on(kube::Http& api, const std::string& node, int page_size);

}  // namespace plimsoll::drain
