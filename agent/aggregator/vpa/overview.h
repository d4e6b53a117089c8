#pragma once

// What the dashboard and the report show of the cluster's VerticalPodAutoscalers.

#include <map>
#include <string>
#include <vector>

namespace plimsoll::aggregator::vpa {

// Something that its owner should know.
struct Remark {
  // Such as "NotAdopted", "StandingDown", "LeftToHpa", "Capped" or "RolloutHalted". See docs/vpa.md.
  std::string reason;
  // A sentence for people. It holds users' text.
  std::string message;

  bool operator==(const Remark&) const = default;
};

struct Summary {
  std::string namespace_name;
  std::string name;
  // KIND/NAME.
  std::string workload;
  // Its updateMode.
  std::string mode;
  // If it is not, a remark says how to adopt it.
  bool adopted = false;
  // Whether Plimsoll writes its recommendation.
  bool recommending = false;
  int pods = 0;
  int pods_to_resize = 0;
  std::vector<Remark> remarks;
};

// Safe to call from any thread. Neither call waits for the network.
class Overview {
 public:
  virtual ~Overview() = default;

  // By namespace, then name.
  virtual std::vector<Summary> summaries() const = 0;

  // For each namespace that has the label goldilocks.fairwinds.com/enabled: whether it is true.
  virtual std::map<std::string, bool> goldilocks_namespaces() const = 0;
};

}  // namespace plimsoll::aggregator::vpa
