#include "agent/aggregator/report/surveyor.h"

#include "agent/aggregator/report/nodes.h"

namespace plimsoll::aggregator::report {

Surveyor::Surveyor(const History& history, const vpa::Overview* vpas, Terms terms)
    : history_(history), vpas_(vpas), terms_(std::move(terms)) {
  worker_.start("survey", [this]() -> Duration {
    const bool small = is_small();
    latest_.set(small ? nullptr : take());
    return small ? 1s : 30s;
  });
}

bool Surveyor::is_small() const { return history_.key_count() <= 5000; }

std::shared_ptr<const Survey> Surveyor::survey() const {
  auto latest = latest_.get();
  return latest ? latest : take();
}

std::shared_ptr<const Survey> Surveyor::take() const {
  const WallTime now = WallClock::now();
  std::vector<Assessment> rows;
  // With room for those that come meanwhile.
  rows.reserve(history_.key_count() * 9 / 8);
  history_.visit(
      [&](const Key& key, const Profile& profile) { rows.push_back(assess(key, profile, terms_, now)); });
  NodeSurvey nodes = survey_nodes(history_, rows);
  return std::make_shared<Survey>(
      now, std::move(rows), vpas_ != nullptr ? vpas_->goldilocks_namespaces() : std::map<std::string, bool>(),
      std::move(nodes));
}

}  // namespace plimsoll::aggregator::report
