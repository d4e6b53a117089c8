#pragma once

// What metrics.k8s.io is asked, and what it answers.

#include <optional>
#include <string>
#include <vector>

#include "agent/aggregator/cluster/state.h"
#include "agent/aggregator/fleet/live.h"

namespace plimsoll::aggregator::adapters {

inline constexpr const char* kGroup = "metrics.k8s.io";
inline constexpr const char* kVersion = "v1beta1";

struct Reply {
  std::string body;
  std::string type = "application/json";
  int code = 200;
};

// Nothing if the path is no part of discovery.
std::optional<Reply> discover(const std::string& path, const std::string& accept);
// Kubernetes' Status.
Reply refusal(const Status& why);

struct Question {
  // One term of a field selector.
  struct Field {
    bool is_name = true;
    bool must_equal = true;
    std::string value;
  };

  // nodes or pods.
  std::string resource;
  // Empty for nodes, and for all pods.
  std::string namespace_name;
  // Empty for a list.
  std::string name;
  kube::Selector labels;
  std::vector<Field> fields;

  // What the caller must be allowed, as ResourceAttributes.
  nlohmann::json act() const;
};

Result<Question> parse_question(const std::string& path, const std::string& label_selector,
                                const std::string& field_selector);

// A node or a pod that has been measured. It needs nothing of the State from which it came.
struct Subject {
  std::string namespace_name;
  std::string name;
  std::shared_ptr<const kube::Labels> labels;
  std::shared_ptr<const Live> live;
  // Part of `live`. Null for a node.
  const v1::LivePod* pod = nullptr;
};

// These are apart so that the cluster's watches need not wait while a long list is written.
std::vector<Subject> select(const Question& question, const cluster::State& state, const LiveOf& live_of);
Result<Reply> answer(const Question& question, const std::vector<Subject>& subjects);

}  // namespace plimsoll::aggregator::adapters
