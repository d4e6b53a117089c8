#include "agent/aggregator/dashboard/chart.h"
#include "agent/aggregator/dashboard/pages.h"
#include "agent/model/quantity.h"

namespace plimsoll::aggregator::dashboard {
namespace {

using report::Assessment;
using report::kFlags;

std::string_view tone_of(const report::FlagFacts& flag) {
  if (flag.risk >= kFlags[report::kMemoryLimitTight].risk) return "bad";
  return flag.risk > 0 ? "warn" : "info";
}

Duration history_of(const Assessment& row) { return std::chrono::duration_cast<Duration>(24h * row.days); }

std::optional<Millicores> cpu_used(const Assessment& row) {
  return row.cpu_cores ? std::optional(1_mCPU * (*row.cpu_cores * 1000 + 0.5)) : std::nullopt;
}

// Use against request, and then the recommendation.
template <class AmountType>
Html resource_cells(const Assessment& row, Allowance<AmountType> Resources::* resource,
                    std::optional<AmountType> used) {
  const auto request = (row.current.*resource).request;
  const auto recommended = (row.recommended.*resource).request;
  const auto estimate = (row.estimate.*resource).request;
  const double reserved = request.value_or(AmountType{}).real();
  const double use = used.value_or(AmountType{}).real();
  return Html::format(
      R"(<td class="use">{} <span class="soft">of {}</span>{}</td><td class="number"><b>{}</b>{}</td>)",
      text_of(used), request ? text_of(request) : "none", gauge(use, reserved, std::max(use, reserved)),
      text_of(recommended),
      estimate == recommended
          ? Html()
          : Html::format(R"(<small title="Nothing is lowered while the history is short.">{} so far</small>)",
                         text_of(estimate)));
}

Html workload_row(const Assessment& row, const Link& here, std::string_view currency) {
  const Key& key = row.key;
  const Link detail{
      "container",
      {{"namespace", key.namespace_name}, {"workload", key.workload}, {"container", key.container}}};
  Html flags;
  for (std::size_t flag = 0; flag < kFlags.size(); ++flag)
    if (row.flags[flag]) flags += badge(tone_of(kFlags[flag]), kFlags[flag].name, kFlags[flag].meaning);
  return Html::format(
      R"(<tr><td class="name"><a href="{}">{}</a><small><a href="{}">{}</a> · {}</small></td><td class="number">{}</td>)"
      R"({}{}<td class="number"><b>{}</b><small>of {}</small></td><td>{}<small>{}</small></td><td class="flags">{}</td></tr>)",
      detail.text(), key.workload, here.with("namespace", key.namespace_name).text(), key.namespace_name,
      key.container, row.replicas, resource_cells(row, &Resources::cpu, cpu_used(row)),
      resource_cells(row, &Resources::memory, row.memory), money_text(currency, row.money.waste),
      money_text(currency, row.money.cost), row.confidence, span_text(history_of(row)), flags);
}

Html money_tiles(const report::Money& money, std::string_view currency) {
  const auto share = [&](double part) { return money.cost > 0 ? part / money.cost * 100 : 0; };
  return Html::format(
      "{}{}{}", tile("Requested", money_text(currency, money.cost), "a month"),
      tile("Unused", money_text(currency, money.waste),
           fmt::format("{:.0f}% of what is requested", share(money.waste))),
      tile("Could be freed", money_text(currency, money.saving), "a month, by the history so far"));
}

Html scope_note(const Link& here, const report::Selection& selection) {
  if (!here["namespace"].empty())
    return Html::format(R"(<span class="soft">In {}. <a href="{}">Show every namespace</a></span>)",
                        here["namespace"], here.with("namespace", "").text());
  if (selection.hidden_by_label == 0) return {};
  return Html::format(
      R"(<span class="soft">Goldilocks' namespace label hides {}. <a href="{}">Show all</a></span>)",
      count_text(selection.hidden_by_label), here.with("all", "1").text());
}

std::string yaml_block(const char* name, std::optional<Millicores> cpu, std::optional<Bytes> memory) {
  if (!cpu && !memory) return "";
  return fmt::format("  {}:\n{}{}", name, cpu ? fmt::format("    cpu: {}\n", to_quantity(*cpu)) : "",
                     memory ? fmt::format("    memory: {}\n", to_quantity(memory->rounded_up(1_MiB))) : "");
}

Html yaml_card(std::string_view title, std::string_view note, const Resources& size) {
  return Html::format(
      R"(<section class="card pad"><button class="copy" hidden>Copy</button><h2>{}</h2><p class="soft">{}</p>)"
      "<pre>resources:\n{}{}</pre></section>",
      title, note, yaml_block("requests", size.cpu.request, size.memory.request),
      yaml_block("limits", size.cpu.limit, size.memory.limit));
}

Html yaml_cards(const Assessment& row, Resources size, double probation_days) {
  // A Guaranteed container cannot burst, so it must request what its peaks need.
  const Resources guaranteed{{size.cpu.limit, size.cpu.limit}, {size.memory.limit, size.memory.limit}};
  if (!row.current.cpu.limit || size == guaranteed) size.cpu.limit.reset();
  // A first limit is a lowering too.
  if (!row.current.memory.limit && row.days < probation_days) size.memory.limit.reset();
  return Html::format(
      R"(<div class="pair">{}{}</div>)",
      yaml_card("Burstable", "Requests for ordinary use, and limits with room for the peaks.", size),
      yaml_card("Guaranteed", "Requests equal limits: dearer, and last to be evicted.", guaranteed));
}

Html probation_note(const Assessment& row, const Link& here, double probation_days) {
  if (row.estimate == row.recommended) return {};
  const bool early = !here["early"].empty();
  std::string note = "The memory limit is not lowered until a start of this container has been seen.";
  if (early) {
    note = fmt::format("These figures rest on {} of history, and may miss a weekly or a start-up peak.",
                       span_text(history_of(row)));
  } else if (row.days < probation_days) {
    note = fmt::format("Nothing is lowered below the present figures until there are {} days of history.",
                       probation_days);
  }
  return Html::format(R"(<p class="card note">{} <a href="{}">{}</a></p>)", note,
                      here.with("early", early ? "" : "1").text(),
                      early ? "Show the cautious figures" : "Show what the history suggests so far");
}

template <class AmountType>
Html chart_card(std::string_view title, const Allowance<AmountType>& current, std::optional<AmountType> used,
                std::optional<AmountType> recommended, const Html& chart) {
  return Html::format(
      R"(<section class="card pad"><div class="bar"><h2>{}</h2><span class="soft">uses <b>{}</b> · )"
      "request <b>{}</b> · limit <b>{}</b> · recommended <b>{}</b></span></div>{}</section>",
      title, text_of(used), text_of(current.request), text_of(current.limit), text_of(recommended), chart);
}

}  // namespace

Result<Page> workloads_page(const Sources& sources, const Link& here) {
  const report::Terms& terms = sources.surveyor.terms();
  const std::shared_ptr<const report::Survey> survey = sources.surveyor.survey();
  const report::Selection selection = survey->select({.namespace_name = here["namespace"],
                                                      .ignore_labels = !here["all"].empty(),
                                                      .search = here["q"],
                                                      .by_risk = here["sort"] == "risk",
                                                      .skip = rows_before(here),
                                                      .limit = kPageSize});
  Html rows;
  for (const Assessment* row : selection.rows) rows += workload_row(*row, here, terms.currency);
  return Page{
      "", "Workloads",
      Html::format(
          R"(<div class="tiles">{}{}{}</div><div class="bar">{}{}{}</div>{}{})"
          "<footer>Use and sizes are for one replica; use is the mean over about a day. Money is for all "
          "replicas, at {}{} a core-hour and {}{} a GiB-hour. As of {}.</footer>",
          money_tiles(selection.money, terms.currency),
          tile("Mostly idle", count_text(selection.idle), "use under 20% of a request"),
          tile("At risk", count_text(selection.at_risk),
               fmt::format("of {} containers", count_text(selection.matching))),
          switcher(here, "sort", {{"", "Most waste"}, {"risk", "Most risk"}}), scope_note(here, selection),
          search_box(here, "q", "Search by name"),
          table(
              {"Workload", ">Pods", "CPU", ">Advice", "Memory", ">Advice", ">Unused", "Confidence", "Flags"},
              rows,
              sources.history.key_count() == 0 ? "No daemon has reported a container yet."
                                               : "No container matches."),
          pager(here, selection.matching), terms.currency, terms.core_price, terms.currency, terms.gib_price,
          to_text(survey->time()))};
}

Result<Page> container_page(const Sources& sources, const Link& here) {
  const Key key{here["namespace"], here["workload"], here["container"]};
  const std::optional<Profile> profile = sources.history.profile(key);
  if (!profile) return absl::NotFoundError("There is no history of that container.");
  const report::Terms& terms = sources.surveyor.terms();
  const Assessment row = report::assess(key, *profile, terms, WallClock::now());
  const Resources& size = here["early"].empty() ? row.recommended : row.estimate;
  const Duration reach = 24h * std::min<std::int64_t>(here.number("days").value_or(8), 365);
  ASSIGN_OR_RETURN(const std::vector<Point> points, sources.history.points(key, profile->last_seen - reach));

  Html findings;
  for (std::size_t flag = 0; flag < kFlags.size(); ++flag) {
    if (row.flags[flag])
      findings += Html::format("<li>{}{}</li>", badge(tone_of(kFlags[flag]), kFlags[flag].name),
                               kFlags[flag].meaning);
  }
  return Page{
      "", key.workload,
      Html::format(
          R"(<div class="bar"><h1>{} <span class="soft">{} · {}</span></h1>{}</div><div class="tiles">{}{}{}</div>)"
          R"(<ul class="findings">{}</ul>{}<div class="pair">{}{}</div>{}{}<footer>Times are in UTC.</footer>)",
          key.workload, key.namespace_name, key.container,
          switcher(here, "days", {{"1", "1 day"}, {"", "8 days"}, {"365", "All"}}),
          money_tiles(row.money, terms.currency),
          tile("Pods", count_text(row.replicas),
               fmt::format("OOM kills: {}, rescues: {}", profile->oom_kills.count, profile->rescues.count)),
          tile("Confidence", row.confidence, fmt::format("{} of history", span_text(history_of(row)))),
          findings, probation_note(row, here, terms.probation_days),
          chart_card("CPU", row.current.cpu, cpu_used(row), size.cpu.request,
                     cpu_chart(points, sources.chart_step, size.cpu.request)),
          chart_card("Memory", row.current.memory, row.memory, size.memory.request,
                     memory_chart(points, sources.chart_step, size.memory.request)),
          yaml_cards(row, size, terms.probation_days), vpa_table(sources, key))};
}

}  // namespace plimsoll::aggregator::dashboard
