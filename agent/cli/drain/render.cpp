#include "agent/cli/drain/render.h"

#include <array>
#include <nlohmann/json.hpp>
#include <span>

#include "agent/cli/table.h"

namespace plimsoll::drain {

std::string render_json(const Account& account) {
  using nlohmann::json;
  json pods = json::array();
  for (const Account::Row& row : account.pods) {
    json reasons = json::array();
    for (const Reason& reason : row.reasons)
      reasons.push_back({{"code", reason.code}, {"message", reason.message}});
    pods.push_back({{"pod", row.pod},
                    {"node", row.node},
                    {"qos", name_of(row.qos)},
                    {"outcome", row.outcome},
                    {"reasons", reasons},
                    {"missingFlags", row.missing_flags}});
  }
  json object = {{"nodes", account.nodes}, {"dryRun", account.dry_run}, {"pods", pods}};
  if (!account.error.empty()) object["error"] = account.error;
  return object.dump(1, ' ', false, json::error_handler_t::replace) + "\n";
}

std::string render_forecast(const Account& account) {
  if (account.pods.empty()) return "There is no pod to evict.\n";
  cli::Table table;
  table.add({"POD", "QOS", "OUTCOME", "WHY"});
  std::map<std::string, int> counts;
  for (const Account::Row& row : account.pods) {
    ++counts[row.outcome];
    cli::Table::Row cells = {row.pod, std::string(name_of(row.qos)), row.outcome, ""};
    const auto add_line = [&](const std::string& why) {
      cells.back() = why;
      table.add(std::exchange(cells, cli::Table::Row(cells.size())));
    };
    for (const Reason& reason : row.reasons) add_line(reason.message);
    for (const std::string& flag : row.missing_flags) add_line("it needs " + flag);
    if (!cells.front().empty()) add_line("");
  }
  std::vector<std::string> totals;
  totals.reserve(counts.size());
  for (const auto& [outcome, count] : counts) totals.push_back(fmt::format("{} {}", outcome, count));
  return fmt::format("\n{}\nIn all: {}.\n", table.text(), fmt::join(totals, ", "));
}

std::string render_step(const Eviction& eviction, std::size_t gone, std::size_t all) {
  const std::string pod = eviction.pod->full_name();
  switch (eviction.stage) {
    case Eviction::kTerminating:
      return fmt::format("evicting pod {} ({})", pod, name_of(eviction.pod->qos));
    case Eviction::kGone:
      return fmt::format("pod {} evicted ({} of {})", pod, gone, all);
    case Eviction::kOverdue:
      return fmt::format("pod {}: its deletion is overdue, and is not waited for", pod);
    case Eviction::kFailed:
      return fmt::format("pod {} cannot be evicted: {}", pod, eviction.why);
    default:
      return fmt::format("pod {} must wait: {}", pod, eviction.why);
  }
}

std::string_view name_of(Eviction::Stage stage) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"not-asked", "blocked", "terminating", "evicted", "overdue", "failed"});
  return kNames.at(stage);
}

std::string some_of(const std::vector<std::string>& items) {
  const auto shown = std::span(items).first(std::min<std::size_t>(items.size(), 10));
  return fmt::format(
      "{}{}", fmt::join(shown, ", "),
      shown.size() < items.size() ? fmt::format(" and {} more", items.size() - shown.size()) : "");
}

}  // namespace plimsoll::drain
