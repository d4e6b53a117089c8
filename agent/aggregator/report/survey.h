#pragma once

// Every container's assessment at one time, sorted ahead of the questions. Pure.

#include <map>
#include <vector>

#include "agent/aggregator/report/assessment.h"

namespace plimsoll::aggregator::report {

struct Query {
  // Naming one overrides its label.
  std::string namespace_name;
  bool ignore_labels = false;
  // A part of the namespace's, the workload's or the container's name, in any case.
  std::string search;
  bool by_risk = false;
  std::size_t skip = 0;
  std::size_t limit = 50;
};

struct Selection {
  // They point into the survey.
  std::vector<const Assessment*> rows;
  // These cover all that match.
  std::size_t matching = 0;
  std::size_t at_risk = 0;
  std::size_t idle = 0;
  Money money;
  std::size_t hidden_by_label = 0;
};

struct NodeSurvey {
  struct Row {
    NodeState state;
    // What its pods would request if each took the advice.
    Millicores cpu_advised;
    Bytes memory_advised;
    // They would then fit on the nodes that stay.
    bool freeable = false;
  };

  // The nodes that still report, by name.
  std::vector<Row> rows;
  // How many could go with the advice, and how many with requests as they are.
  int freeable = 0;
  int freeable_now = 0;
};

class Survey {
 public:
  // `rows` are in the order of their keys. `labels` is as vpa::Overview::goldilocks_namespaces gives it.
  Survey(WallTime time, std::vector<Assessment> rows, const std::map<std::string, bool>& labels,
         NodeSurvey nodes);

  WallTime time() const { return time_; }
  const NodeSurvey& nodes() const { return nodes_; }
  Selection select(const Query& query) const;

 private:
  WallTime time_;
  std::vector<Assessment> rows_;
  NodeSurvey nodes_;
  std::vector<bool> hidden_;
  std::vector<std::uint32_t> by_waste_;
  std::vector<std::uint32_t> by_risk_;
};

}  // namespace plimsoll::aggregator::report
