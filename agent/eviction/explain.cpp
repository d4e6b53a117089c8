#include "agent/eviction/explain.h"

#include <algorithm>

#include "agent/model/quantity.h"

namespace plimsoll::eviction {
namespace {

// As kubelet's messages name it.
std::string_view starved_resource(ResourceKind kind) {
  constexpr std::string_view kNames[] = {"memory", "ephemeral-storage", "inodes", "pids"};
  return kNames[static_cast<std::size_t>(kind)];
}

std::string exactly(Quantity quantity, ResourceKind kind) {
  const bool counted = kind == ResourceKind::kInodes || kind == ResourceKind::kPids;
  return counted ? std::to_string(quantity.count) : to_quantity(as_bytes(quantity).rounded_down(1_KiB));
}

std::string_view explain_trigger(const Shortage& shortage) {
  const bool memory = kind_of(shortage.signal) == ResourceKind::kMemory;
  if (shortage.thrashing) return "Growth was squeezing out cache that is in use. ";
  switch (shortage.trigger) {
    case Trigger::kExplicitLine:
      return "";
    case Trigger::kSoftLine:
      return "The soft line's grace period was over. ";
    case Trigger::kAheadOfKubelet:
      return memory ? "Memory would have run out before kubelet could act. "
                    : "It would have run out before kubelet could act. ";
    case Trigger::kFloor:
      return memory ? "The kernel was close to an OOM kill. " : "Forks were close to failing. ";
  }
  return {};
}

std::string explain_source(const Snapshot& snapshot) {
  const auto growth = [](const PodReading& r) {
    return r.usage && !r.evicted_at ? r.usage->growth_per_second : Quantity{};
  };
  const auto fastest = std::ranges::max_element(snapshot.pods, {}, growth);
  if (fastest != snapshot.pods.end() && growth(*fastest) > snapshot.outside_growth_per_second) {
    return fmt::format("The source is {}, growing by {}/s ({}).", fastest->pod->full_name(),
                       approximately(growth(*fastest), snapshot.kind), explain_exemption(*fastest));
  }
  if (snapshot.outside_growth_per_second.count > 0) {
    return fmt::format("The source is outside the pods, growing by {}/s.",
                       approximately(snapshot.outside_growth_per_second, snapshot.kind));
  }
  if (is_storage(snapshot.kind)) return "It is held by files that no eviction would remove.";
  return fmt::format("The {} held outside the pods that may be evicted.",
                     snapshot.kind == ResourceKind::kMemory ? "memory is" : "tasks are");
}

}  // namespace

std::string explain_rank(const Snapshot& snapshot, const Candidate& candidate, Ranking ranking) {
  const PodReading& reading = snapshot.pods[candidate.index];
  const ResourceKind kind = snapshot.kind;
  std::string why = fmt::format("priority {}", reading.pod->priority.value_or(0));
  if (kind == ResourceKind::kMemory) why = fmt::format("{}, {}", name_of(reading.pod->qos), why);
  if (!reading.usage) return why + ", use unknown";
  const Quantity request = reading.allowance.request.value_or(Quantity{});
  // A disk's runaway goes before it has been measured.
  if (!is_storage(kind) || reading.usage->held.count > 0) {
    why += fmt::format(", using {}{}", approximately(candidate.excess + request, kind),
                       kind == ResourceKind::kPids     ? " tasks"
                       : kind == ResourceKind::kInodes ? " inodes"
                                                       : "");
  }
  if (request.count > 0 && (kind == ResourceKind::kMemory || ranking == Ranking::kKubelet)) {
    why += fmt::format(", {} its request of {}", candidate.excess.count > 0 ? "over" : "within",
                       approximately(request, kind));
  }
  if (reading.usage->growth_per_second.count > 0)
    why += fmt::format(", growing by {}/s", approximately(reading.usage->growth_per_second, kind));
  if (candidate.runaway && ranking == Ranking::kQos) why += ", the source of most growth";
  return why;
}

std::string explain_exemption(const PodReading& reading) {
  if (reading.evicted_at) return "already evicted";
  switch (reading.protection) {
    case Protection::kNone:
      return "not protected";
    case Protection::kStatic:
      return "protected: a static pod";
    case Protection::kCritical:
      return "protected: system-critical priority";
    case Protection::kAgent:
      return "protected: it runs Plimsoll";
    case Protection::kConfigured:
      return "protected by the `protect` setting";
    case Protection::kUnknownPriority:
      return "protected: its priority is unknown";
    case Protection::kFinished:
      return "it has already finished";
    case Protection::kOptedOut:
      return "an autoscaler's annotation forbids disrupting it";
    case Protection::kRefused:
      return "the API server refused its eviction";
  }
  return {};
}

std::string explain_eviction(const Snapshot& snapshot, const Decision& decision, const Candidate& victim,
                             Ranking ranking) {
  const Shortage& shortage = decision.shortage;
  std::string message = fmt::format(
      "The node was low on resource: {}. Threshold quantity: {}, available: {}. {}Plimsoll chose this "
      "pod: {}. ",
      starved_resource(snapshot.kind), exactly(shortage.threshold, snapshot.kind),
      exactly(shortage.available, snapshot.kind), explain_trigger(shortage),
      explain_rank(snapshot, victim, ranking));
  if (shortage.signal != Signal::kMemory)
    message += fmt::format("The signal was {}. ", name_of(shortage.signal));
  if (decision.spared > 0)
    message += fmt::format("It spared {} ranked earlier that the cure did not need. ", decision.spared);
  if (decision.verdict == Decision::Verdict::kStopsGrowth)
    message += "That stops its growth, though what it frees may not end the shortage. ";
  if (decision.verdict == Decision::Verdict::kLastResort) {
    message +=
        fmt::format("No eviction cures the shortage, so this only buys time. {} ", explain_source(snapshot));
  }
  return message + (shortage.trigger == Trigger::kSoftLine
                        ? "Disruption budgets hold at a soft line."
                        : "Disruption budgets do not hold at a hard line.");
}

std::string explain_shortage(const Shortage& shortage) {
  std::string text =
      fmt::format("{} was {}, against a line of {}. {}", name_of(shortage.signal),
                  approximately(shortage.available, kind_of(shortage.signal)),
                  approximately(shortage.threshold, kind_of(shortage.signal)), explain_trigger(shortage));
  text.pop_back();
  return text;
}

std::string explain_no_cure(const Snapshot& snapshot, const Shortage& shortage) {
  return fmt::format("{} is {}, under {}, but no eviction would cure that. {}", name_of(shortage.signal),
                     approximately(shortage.available, kind_of(shortage.signal)),
                     approximately(shortage.threshold, kind_of(shortage.signal)), explain_source(snapshot));
}

}  // namespace plimsoll::eviction
