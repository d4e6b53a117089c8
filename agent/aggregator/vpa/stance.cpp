#include "agent/aggregator/vpa/stance.h"

#include <algorithm>
#include <tuple>

namespace plimsoll::aggregator::vpa {
namespace {

constexpr std::string_view kOurName = "plimsoll";

bool is_adopted(const kube::Vpa& vpa, bool adopt_all) {
  return vpa.apply.value_or(adopt_all || vpa.recommender == kOurName);
}

bool changes_pods(const kube::Vpa& vpa) {
  const auto boosts = [](const auto& entry) { return entry.second.boost.has_value(); };
  return vpa.mode != kube::UpdateMode::kOff || vpa.boost || std::ranges::any_of(vpa.policies, boosts);
}

std::string problem_of(const kube::Vpa& vpa, const cluster::Namespace& space) {
  if (!vpa.problem.empty()) return vpa.problem;
  const std::string workload = cluster::workload_of(space, vpa.target);
  if (workload == vpa.target) return "";
  return fmt::format("{} belongs to {}, which is the one to target", vpa.target, workload);
}

const cluster::Rival* running_rival(const cluster::State& state, bool recommends, WallTime now) {
  for (const auto& [key, rival] : state.in(cluster::kWholeCluster).rivals) {
    if (rival.recommends == recommends && now < rival.until) return &rival;
  }
  return nullptr;
}

}  // namespace

void add_remark(std::vector<Remark>& remarks, const char* reason, std::string message) {
  if (!std::ranges::contains(remarks, reason, &Remark::reason))
    remarks.push_back({reason, std::move(message)});
}

Stance stance_on(const kube::Vpa& vpa, const cluster::State& state, bool adopt_all, WallTime now) {
  Stance stance{.adopted = is_adopted(vpa, adopt_all)};
  if (!stance.adopted) {
    add_remark(stance.remarks, remark::kNotAdopted,
               fmt::format("Plimsoll leaves it alone. To adopt it: kubectl -n {} annotate --overwrite vpa {} "
                           "plimsoll.io/apply=true",
                           vpa.namespace_name, vpa.name));
    return stance;
  }
  const std::string problem = problem_of(vpa, state.in(vpa.namespace_name));
  if (!problem.empty()) add_remark(stance.remarks, remark::kUnsupported, problem);

  std::vector<std::string> yielded;
  const cluster::Rival* updater = running_rival(state, /*recommends=*/false, now);
  stance.applying = problem.empty() && changes_pods(vpa) && updater == nullptr;
  if (updater != nullptr && changes_pods(vpa)) {
    yielded.push_back(
        fmt::format("A stock updater or admission controller is running ({}), so Plimsoll changes no pod.",
                    updater->evidence));
  }
  // The stock recommender skips a VPA that names another.
  const cluster::Rival* recommender = running_rival(state, /*recommends=*/true, now);
  if (vpa.recommender.empty() && recommender != nullptr) {
    yielded.push_back(fmt::format(
        "A stock recommender is running ({}), so Plimsoll writes no recommendation.", recommender->evidence));
  } else if (vpa.recommender.empty() || vpa.recommender == kOurName) {
    stance.recommending = now >= vpa.written_by_another + kOthersTurn;
    if (!stance.recommending)
      yielded.emplace_back(
          "Somebody else has just written the recommendation, so Plimsoll leaves it as it is.");
  }
  if (!yielded.empty())
    add_remark(stance.remarks, remark::kStandingDown, fmt::to_string(fmt::join(yielded, " ")));
  return stance;
}

Claims::Claims(const cluster::Namespace& space, bool adopt_all) : space_(space), adopt_all_(adopt_all) {
  for (const auto& [name, vpa] : space.vpas) {
    if (problem_of(vpa, space).empty()) by_target_[vpa.target].push_back(&vpa);
  }
}

std::vector<const kube::Vpa*> Claims::on(const cluster::Blueprint& pod) const {
  std::vector<std::string> targets = cluster::lineage(space_, pod);
  // Past a custom resource the owners are unknown, and the target's selector decides.
  if (!targets.empty() && !cluster::is_built_in(targets.back())) {
    const std::string top = targets.back();
    for (const auto& [target, scale] : space_.scales) {
      if (cluster::kind_of(target) != cluster::kind_of(top) && scale.selector &&
          scale.selector->matches(pod.labels))
        targets.push_back(target);
    }
  }
  std::vector<const kube::Vpa*> claimants;
  for (const std::string& target : targets) {
    if (const auto found = by_target_.find(target); found != by_target_.end())
      claimants.insert(claimants.end(), found->second.begin(), found->second.end());
  }
  std::ranges::sort(claimants, {}, [](const kube::Vpa* vpa) { return std::tie(vpa->created, vpa->name); });
  claimants.erase(std::unique(claimants.begin(), claimants.end()), claimants.end());
  return claimants;
}

const kube::Vpa* Claims::governor(const std::vector<const kube::Vpa*>& claimants) const {
  const auto found = std::ranges::find_if(
      claimants, [this](const kube::Vpa* vpa) { return is_adopted(*vpa, adopt_all_) && changes_pods(*vpa); });
  return found == claimants.end() ? nullptr : *found;
}

}  // namespace plimsoll::aggregator::vpa
