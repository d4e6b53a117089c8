#include "agent/aggregator/dashboard/layout.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>

#include <algorithm>
#include <cmath>

#include "agent/kube/http.h"
#include "agent/model/quantity.h"

namespace plimsoll::aggregator::dashboard {
namespace {

constexpr const char* kNone = "–";

Html tab(const Link& to, std::string_view label, bool is_current) {
  return Html::format(R"(<a href="{}" aria-current="{}">{}</a>)", to.text(), is_current ? "true" : "false",
                      label);
}

}  // namespace

std::string Link::operator[](const std::string& name) const {
  const auto found = parameters.find(name);
  return found == parameters.end() ? "" : found->second;
}

std::optional<std::int64_t> Link::number(const std::string& name) const {
  std::int64_t value = 0;
  if (absl::SimpleAtoi((*this)[name], &value) && value > 0 && value < std::int64_t{1} << 50) return value;
  return std::nullopt;
}

Link Link::with(const std::string& name, const std::string& value) const {
  Link changed = *this;
  changed.parameters.erase("page");
  changed.parameters.erase("before");
  changed.parameters[name] = value;
  return changed;
}

std::string Link::text() const {
  std::string query;
  for (const auto& [name, value] : parameters) {
    if (!value.empty())
      query += fmt::format("{}{}={}", query.empty() ? '?' : '&', kube::escape(name), kube::escape(value));
  }
  return "./" + page + query;
}

Html document(const Page& page, std::string_view notice) {
  Html tabs;
  for (const Choice each :
       {Choice{"", "Workloads"}, {"nodes", "Nodes"}, {"timeline", "Timeline"}, {"vpas", "VPAs"}})
    tabs += tab({std::string(each.value)}, each.label, page.section == each.value);
  return Html::format(R"(<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width,initial-scale=1">
<title>{} · Plimsoll</title><link rel="icon" href="data:,"><link rel="stylesheet" href="./style.css">
<script defer src="./copy.js"></script></head><body>
<header><a class="brand" href="./"><svg viewBox="0 0 36 24" aria-hidden="true"><circle cx="18" cy="12" r="9"/>
<path d="M1 12h34"/></svg>Plimsoll</a><nav>{}</nav>{}</header>
<main>{}</main></body></html>
)",
                      page.title, tabs, notice.empty() ? Html() : badge("warn", notice), page.content);
}

Html switcher(const Link& here, const std::string& name, std::initializer_list<Choice> choices) {
  Html links;
  for (const Choice& each : choices)
    links += tab(here.with(name, std::string(each.value)), each.label, here[name] == each.value);
  return Html::format(R"(<nav class="switcher">{}</nav>)", links);
}

Html search_box(const Link& here, const std::string& name, std::string_view hint) {
  Html kept;
  for (const auto& [other, value] : here.with(name, "").parameters) {
    if (!value.empty()) kept += Html::format(R"(<input type="hidden" name="{}" value="{}">)", other, value);
  }
  return Html::format(
      R"(<form action="./{0}">{1}<input type="search" name="{2}" value="{3}" placeholder="{4}" aria-label="{4}"></form>)",
      here.page, kept, name, here[name], hint);
}

std::size_t rows_before(const Link& here) { return (here.number("page").value_or(1) - 1) * kPageSize; }

Html pager(const Link& here, std::size_t total) {
  const std::size_t before = rows_before(here);
  if (total <= kPageSize && before == 0) return {};
  const auto step = [&](bool exists, std::size_t page, const char* label) {
    return exists ? tab(here.with("page", std::to_string(page)), label, false) : Html();
  };
  return Html::format(R"(<nav class="pager"><span>{} to {} of {}</span>{}{}</nav>)",
                      count_text(std::min(before + 1, total)),
                      count_text(std::min(before + kPageSize, total)), count_text(total),
                      step(before > 0, before / kPageSize, "Previous"),
                      step(before + kPageSize < total, before / kPageSize + 2, "Next"));
}

Html table(std::initializer_list<std::string_view> headings, const Html& rows, std::string_view if_empty) {
  if (rows.empty()) return Html::format(R"(<p class="card empty">{}</p>)", if_empty);
  Html head;
  for (const std::string_view heading : headings) {
    head += heading.starts_with('>') ? Html::format(R"(<th class="number">{}</th>)", heading.substr(1))
                                     : Html::format("<th>{}</th>", heading);
  }
  return Html::format(
      R"(<div class="card scroll"><table><thead><tr>{}</tr></thead><tbody>{}</tbody></table></div>)", head,
      rows);
}

Html tile(std::string_view label, std::string_view figure, std::string_view note) {
  return Html::format(R"(<div class="card tile"><span>{}</span><b>{}</b><small>{}</small></div>)", label,
                      figure, note);
}

Html badge(std::string_view tone, std::string_view text, std::string_view meaning) {
  return Html::format(R"(<span class="badge {}" title="{}">{}</span> )", tone, meaning, text);
}

Html gauge(double used, double reserved, double whole) {
  const auto width = [whole](double part) {
    return whole > 0 ? std::clamp(part / whole, 0.0, 1.0) * 100 : 0;
  };
  return Html::format(
      R"(<svg class="gauge" aria-hidden="true"><rect class="reserved" width="{:.1f}%" height="100%"/>)"
      R"(<rect class="{}" width="{:.1f}%" height="100%"/></svg>)",
      width(reserved), used > reserved ? "over" : "used", width(used));
}

std::string cpu_text(double cores) {
  if (cores < 0.9995) return fmt::format("{:.0f}m", cores * 1000);
  return cores < 100 ? fmt::format("{:.3g}", cores) : count_text(std::llround(std::min(cores, 1e12)));
}

std::string text_of(std::optional<Millicores> cpu) { return cpu ? cpu_text(cpu->real() / 1000) : kNone; }
std::string text_of(std::optional<Bytes> memory) { return memory ? approximately(*memory) : kNone; }

std::string count_text(std::size_t count) {
  return count < 1000 ? std::to_string(count)
                      : fmt::format("{},{:03}", count_text(count / 1000), count % 1000);
}

std::string money_text(std::string_view currency, double amount) {
  return fmt::format("{}{}{}", currency, !currency.empty() && absl::ascii_isalpha(currency.back()) ? " " : "",
                     amount < 100 ? fmt::format("{:.2f}", amount) : count_text(std::llround(amount)));
}

std::string span_text(Duration span) {
  if (span < 1min) return fmt::format("{} s", std::max<Duration>(span, 0s) / 1s);
  if (span < 2h) return fmt::format("{} min", span / 1min);
  return span < 48h ? fmt::format("{} h", span / 1h) : fmt::format("{} days", span / 24h);
}

}  // namespace plimsoll::aggregator::dashboard
