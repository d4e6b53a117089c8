#include "agent/aggregator/report/survey.h"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace plimsoll::aggregator::report {
namespace {

bool matches(const Key& key, const Query& query) {
  const auto has_part = [&](const std::string& name) {
    return ::strcasestr(name.c_str(), query.search.c_str()) != nullptr;
  };
  return (query.namespace_name.empty() || key.namespace_name == query.namespace_name) &&
         (query.search.empty() || has_part(key.workload) || has_part(key.container) ||
          has_part(key.namespace_name));
}

}  // namespace

Survey::Survey(WallTime time, std::vector<Assessment> rows, const std::map<std::string, bool>& labels,
               NodeSurvey nodes)
    : time_(time), rows_(std::move(rows)), nodes_(std::move(nodes)), by_waste_(rows_.size()) {
  // Where nobody has opted in, Goldilocks is not in use, and showing nothing would help no one.
  const bool opt_in = std::ranges::any_of(labels, [](const auto& label) { return label.second; });
  for (const Assessment& row : rows_) {
    const auto label = labels.find(row.key.namespace_name);
    hidden_.push_back(label == labels.end() ? opt_in : !label->second);
  }
  std::iota(by_waste_.begin(), by_waste_.end(), 0);
  std::ranges::stable_sort(by_waste_, std::greater(),
                           [this](std::size_t at) { return rows_[at].money.waste; });
  by_risk_ = by_waste_;
  std::ranges::stable_sort(by_risk_, std::greater(), [this](std::size_t at) { return rows_[at].risk; });
}

Selection Survey::select(const Query& query) const {
  Selection selection;
  std::vector<bool> chosen(rows_.size());
  for (std::size_t at = 0; at < rows_.size(); ++at) {
    const Assessment& row = rows_[at];
    if (!matches(row.key, query)) continue;
    if (hidden_[at] && !query.ignore_labels && query.namespace_name.empty()) {
      ++selection.hidden_by_label;
      continue;
    }
    chosen[at] = true;
    ++selection.matching;
    selection.at_risk += row.risk > 0 ? 1 : 0;
    selection.idle += row.flags[kCpuIdle] || row.flags[kMemoryIdle] ? 1 : 0;
    selection.money += row.money;
  }
  std::size_t passed = 0;
  for (const std::size_t at : query.by_risk ? by_risk_ : by_waste_) {
    if (selection.rows.size() == query.limit) break;
    if (chosen[at] && passed++ >= query.skip) selection.rows.push_back(&rows_[at]);
  }
  return selection;
}

}  // namespace plimsoll::aggregator::report
