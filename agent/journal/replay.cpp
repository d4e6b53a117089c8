#include "agent/journal/replay.h"

#include <utility>

#include "agent/journal/case.h"
#include "agent/model/quantity.h"

namespace plimsoll::journal {
namespace {

std::string name_of_victim(const v1::Inputs& inputs, std::uint32_t position) {
  if (std::cmp_greater_equal(position, inputs.pods_size())) return "?";
  const v1::Inputs::Pod& pod = inputs.pods(static_cast<int>(position));
  return pod.namespace_name() + "/" + pod.name();
}

// A decision is stored once for each of its victims.
bool opens_a_decision(const v1::JournalEntry& entry) {
  if (!entry.has_inputs()) return false;
  const v1::Inputs& inputs = entry.inputs();
  return inputs.victims().empty() || entry.pod() == name_of_victim(inputs, inputs.victims(0));
}

std::string note_on(const v1::Inputs& inputs, const Case& again) {
  if (!again.decision)
    return fmt::format("{} available would not have been a shortage",
                       approximately(Quantity{inputs.level().available()}, again.snapshot.kind));
  if (again.decision->verdict == eviction::Decision::Verdict::kNoCure) return "no eviction would cure it";
  if (again.decision->verdict == eviction::Decision::Verdict::kWaiting)
    return "it would have waited for the disk to be measured or cleared";
  if (again.decision->victims.empty()) return "enough relief was on its way";
  const Quantity line = again.lines.line;
  if (inputs.level().pods_parent() || line <= Case(inputs, settings_of(inputs)).lines.line) return "";
  int seconds = 0;
  for (auto second = inputs.minute().rbegin(); second != inputs.minute().rend() && Quantity{*second} < line;
       ++second)
    ++seconds;
  return seconds > 1 ? fmt::format("this line had been crossed at least {} s earlier", seconds - 1) : "";
}

}  // namespace

Result<v1::Replay> replay(std::span<const v1::JournalEntry> entries, const std::filesystem::path& config) {
  ASSIGN_OR_RETURN(const SettingsFile changes, config.empty() ? SettingsFile{} : read_settings_file(config));
  v1::Replay replay;
  for (const v1::JournalEntry& entry : entries) {
    if (!opens_a_decision(entry)) continue;
    const v1::Inputs& inputs = entry.inputs();
    Settings settings = settings_of(inputs);
    apply_settings(changes, settings);
    const Case again(inputs, settings);
    v1::Replay::Decision& row = *replay.add_decisions();
    row.set_time(entry.time());
    for (const std::uint32_t victim : inputs.victims()) row.add_recorded(name_of_victim(inputs, victim));
    if (again.decision) {
      for (const eviction::Candidate& victim : again.decision->victims)
        row.add_replayed(again.snapshot.pods[victim.index].pod->full_name());
    }
    row.set_same(std::ranges::equal(row.recorded(), row.replayed()));
    row.set_note(note_on(inputs, again));
  }
  return replay;
}

}  // namespace plimsoll::journal
