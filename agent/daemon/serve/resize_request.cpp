#include "agent/daemon/serve/resize_request.h"

#include <algorithm>

#include "agent/api/recommendation.h"
#include "agent/model/text.h"
#include "agent/resize/refusal.h"

namespace plimsoll::daemon {
namespace {

using End = Outcome::End;
using resize::refuse;
namespace reason = resize::reason;

std::optional<Millicores> cpu_of(const v1::Amounts& amounts) { return api::bounded(api::cpu_of(amounts)); }
std::optional<Bytes> memory_of(const v1::Amounts& amounts) { return api::bounded(api::memory_of(amounts)); }

Result<resize::Wish> explicit_wish(const v1::ResizeRequest& request, const Pod& pod) {
  std::vector<std::string> names(request.containers().begin(), request.containers().end());
  if (names.empty()) {
    for (const Container& container : pod.containers) {
      if (container.role == Role::kMain) names.push_back(container.name);
    }
    if (names.size() != 1)
      return refuse(reason::kInvalid, "name a container with -c; the pod has: {}", fmt::join(names, ", "));
  }
  resize::Wish wish;
  for (const std::string& name : names) {
    wish.resources[name] = {{cpu_of(request.requests()), cpu_of(request.limits())},
                            {memory_of(request.requests()), memory_of(request.limits())}};
  }
  return wish;
}

std::vector<resize::Recommendation> recommendations_in(const v1::ResizeRequest& request) {
  std::vector<resize::Recommendation> all;
  for (const v1::Recommendation& given : request.recommendations()) {
    std::erase_if(all.emplace_back(api::from_message(given)).containers, [&request](const auto& entry) {
      return !request.containers().empty() && !std::ranges::contains(request.containers(), entry.first);
    });
  }
  return all;
}

Order order_for(const v1::ResizeRequest& request, const std::string& uid) {
  const bool is_explicit = request.recommendations().empty();
  const auto wish = [&request, is_explicit](const Pod& pod, const resize::Histories& histories,
                                            const resize::Peaks& peaks) -> Result<resize::Wish> {
    if (is_explicit) return explicit_wish(request, pod);
    const std::vector<resize::Recommendation> all = recommendations_in(request);
    ASSIGN_OR_RETURN(const resize::Recommendation* chosen, resize::recommendation_for(pod, all));
    return resize::follow(*chosen, pod, histories, peaks);
  };
  return {uid, is_explicit ? resize::Cause::kManual : resize::Cause::kRecommendation, wish, request.dry_run(),
          request.allow_restart()};
}

std::vector<std::string> steps_of(const Outcome& outcome, const Pod& pod) {
  const std::string record = "record the change through pods/resize";
  if (outcome.plan.restarts) return {record, "wait for kubelet to restart the container"};
  std::vector<std::string> steps;
  if (outcome.record_first) steps.push_back(record + ", before anything grows");
  const Resources before = total_resources(pod.with(outcome.plan.from));
  const Resources after = total_resources(pod.with(outcome.plan.to));
  if (after.memory.limit > before.memory.limit || after.cpu.limit > before.cpu.limit)
    steps.emplace_back("raise the pod's cgroup");
  for (const auto& [name, to] : outcome.plan.to) {
    const bool shrinks = to.memory.limit < outcome.plan.from.at(name).memory.limit;
    steps.push_back(
        fmt::format("{}update container {} through CRI", shrinks ? "reclaim cache and " : "", name));
  }
  if (after.memory.limit < before.memory.limit || after.cpu.limit < before.cpu.limit)
    steps.emplace_back("lower the pod's cgroup");
  steps.emplace_back("verify the cgroups");
  if (pod.owner == Owner::kRuntime) return steps;
  if (!outcome.record_first) steps.push_back(record);
  steps.emplace_back("wait for kubelet to confirm");
  return steps;
}

std::string summary_of(const Outcome& outcome, const std::string& pod) {
  if (outcome.end == End::kDone) return fmt::format("{} is resized", pod);
  if (outcome.end == End::kUnchanged) return fmt::format("{} already has these resources", pod);
  return outcome.end == End::kPlanned ? fmt::format("{} can be resized; nothing was changed", pod)
                                      : message_of(outcome.problem);
}

}  // namespace

v1::ResizeReply serve_resize(const v1::ResizeRequest& request, const Directory& directory,
                             Pipeline& pipeline) {
  const TablePointer table = directory.table();
  const auto entry = std::ranges::find_if(table->pods, [&request](const PodEntry& one) {
    return !one.pod.finished && one.pod.full_name() == request.pod();
  });
  const Outcome outcome = entry != table->pods.end()
                              ? pipeline.resize(order_for(request, entry->pod.uid))
                              : Outcome{End::kRefused, refuse(reason::kInvalid, "no pod {} runs on this node",
                                                              in_quotes(request.pod()))};
  v1::ResizeReply reply;
  reply.set_outcome(std::string(name_of(outcome.end)));
  if (!outcome.problem.ok()) reply.set_reason(resize::reason_of(outcome.problem));
  reply.set_message(summary_of(outcome, request.pod()));
  for (const resize::FieldChange& change : resize::changes_of(outcome.plan)) {
    v1::FieldChange& out = *reply.add_changes();
    out.set_container(change.container);
    out.set_field(change.field);
    out.set_from(change.from);
    out.set_to(change.to);
  }
  if (!outcome.plan.to.empty()) {
    for (const std::string& step : steps_of(outcome, entry->pod)) reply.add_steps(step);
  }
  for (const std::string& note : outcome.notes) reply.add_notes(note);
  return reply;
}

}  // namespace plimsoll::daemon
