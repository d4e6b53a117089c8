#include "agent/eviction/explain.h"

#include <algorithm>

#include "agent/model/quantity.h"

namespace plimsoll::eviction {
namespace {

std::string_view explain_trigger(const Shortage& shortage) {
  if (shortage.thrashing) return "Growth was squeezing out cache that is in use. ";
  switch (shortage.trigger) {
    case Trigger::kExplicitLine:
      return "";
    case Trigger::kSoftLine:
      return "The soft line's grace period was over. ";
    case Trigger::kAheadOfKubelet:
      return "Memory would have run out before kubelet could act. ";
    case Trigger::kFloor:
      return "The kernel was close to an OOM kill. ";
  }
  return {};
}

std::string explain_source(const Snapshot& snapshot) {
  const auto growth = [](const PodReading& r) {
    return r.memory && !r.evicted_at ? r.memory->growth_per_second : Bytes{};
  };
  const auto fastest = std::ranges::max_element(snapshot.pods, {}, growth);
  if (fastest != snapshot.pods.end() && growth(*fastest) > snapshot.outside_growth_per_second) {
    return fmt::format("The source is {}, growing by {}/s ({}).", fastest->pod->full_name(),
                       approximately(growth(*fastest)), explain_exemption(*fastest));
  }
  if (snapshot.outside_growth_per_second.count > 0) {
    return fmt::format("The source is outside the pods, growing by {}/s.",
                       approximately(snapshot.outside_growth_per_second));
  }
  return "The memory is held outside the pods that may be evicted.";
}

}  // namespace

std::string explain_rank(const Snapshot& snapshot, const Candidate& candidate, Ranking ranking) {
  const PodReading& reading = snapshot.pods[candidate.index];
  std::string why =
      fmt::format("{}, priority {}", name_of(reading.pod->qos), reading.pod->priority.value_or(0));
  if (!reading.memory) return why + ", use unknown";
  const Bytes request = reading.allowance.request.value_or(Bytes{});
  why += fmt::format(", using {}", approximately(candidate.excess + request));
  if (request.count > 0) {
    why += fmt::format(", {} its request of {}", candidate.excess.count > 0 ? "over" : "within",
                       approximately(request));
  }
  if (reading.memory->growth_per_second.count > 0) {
    why += fmt::format(", growing by {}/s", approximately(reading.memory->growth_per_second));
  }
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
      "The node was low on resource: memory. Threshold quantity: {}, available: {}. {}Plimsoll chose this "
      "pod: {}. ",
      to_quantity(shortage.threshold.rounded_down(1_KiB)),
      to_quantity(shortage.available.rounded_down(1_KiB)), explain_trigger(shortage),
      explain_rank(snapshot, victim, ranking));
  if (shortage.signal != Signal::kMemory)
    message += fmt::format("The signal was {}. ", name_of(shortage.signal));
  if (decision.spared > 0)
    message += fmt::format("It spared {} ranked earlier that the cure did not need. ", decision.spared);
  if (decision.verdict == Decision::Verdict::kLastResort) {
    message +=
        fmt::format("No eviction cures the shortage, so this only buys time. {} ", explain_source(snapshot));
  }
  return message + (shortage.trigger == Trigger::kSoftLine
                        ? "Disruption budgets hold at a soft line."
                        : "Disruption budgets do not hold at a hard line.");
}

std::string explain_shortage(const Shortage& shortage) {
  std::string text = fmt::format("{} was {}, against a line of {}. {}", name_of(shortage.signal),
                                 approximately(shortage.available), approximately(shortage.threshold),
                                 explain_trigger(shortage));
  text.pop_back();
  return text;
}

std::string explain_no_cure(const Snapshot& snapshot, const Shortage& shortage) {
  return fmt::format("{} is {}, under {}, but no eviction would cure that. {}", name_of(shortage.signal),
                     approximately(shortage.available), approximately(shortage.threshold),
                     explain_source(snapshot));
}

}  // namespace plimsoll::eviction
