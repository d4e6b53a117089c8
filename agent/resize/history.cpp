#include "agent/resize/history.h"

namespace plimsoll::resize {
namespace {

void note(History& history, Cause cause, const Resources& to) {
  const Resources changed = to.changed_from(history.latest);
  if (cause == Cause::kManual) history.original = history.original.overlaid(changed);
  if (cause == Cause::kManual || cause == Cause::kRecommendation)
    history.resting = history.resting.overlaid(changed);
  history.latest = to;
}

}  // namespace

Histories catch_up(const Histories& known, const Pod& pod) {
  Histories histories = known;
  for (const Container& container : pod.containers)
    note(histories[container.name], Cause::kManual, container.resources);
  return histories;
}

void note_resize(Histories& histories, Cause cause, const ResourcesByContainer& to) {
  for (const auto& [name, resources] : to) {
    History& history = histories[name];
    note(history, cause, history.latest.overlaid(resources));
  }
}

}  // namespace plimsoll::resize
