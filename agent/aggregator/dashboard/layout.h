#pragma once

// The parts that pages share.

#include <map>
#include <optional>

#include "agent/aggregator/dashboard/html.h"
#include "agent/model/units.h"

namespace plimsoll::aggregator::dashboard {

// A page's address. It is relative, so that a proxy may serve the dashboard under any prefix.
struct Link {
  std::string page;
  std::map<std::string, std::string> parameters;

  // Empty if it is absent.
  std::string operator[](const std::string& name) const;
  // Absent unless it is a whole number above zero.
  std::optional<std::int64_t> number(const std::string& name) const;
  // With that parameter changed or, if `value` is empty, removed; and back at the first page.
  Link with(const std::string& name, const std::string& value) const;
  std::string text() const;
};

struct Page {
  // The tab that it belongs to.
  std::string section;
  std::string title;
  Html content;
};

// `notice` is shown beside the tabs, unless it is empty.
Html document(const Page& page, std::string_view notice);

struct Choice {
  std::string_view value;
  std::string_view label;
};
// Links that set one parameter.
Html switcher(const Link& here, const std::string& name, std::initializer_list<Choice> choices);
// A field that sets the parameter `name`.
Html search_box(const Link& here, const std::string& name, std::string_view hint);

inline constexpr std::size_t kPageSize = 50;
// How many rows come before this page.
std::size_t rows_before(const Link& here);
Html pager(const Link& here, std::size_t total);

// A heading that begins with '>' is aligned to the right. With no rows it is only `if_empty`.
Html table(std::initializer_list<std::string_view> headings, const Html& rows, std::string_view if_empty);
Html tile(std::string_view label, std::string_view figure, std::string_view note);
// `tone` is "bad", "warn", "good", "info" or "plain".
Html badge(std::string_view tone, std::string_view text, std::string_view meaning = {});
// A bar of `used` over a paler one of `reserved`.
Html gauge(double used, double reserved, double whole);

std::string cpu_text(double cores);
std::string text_of(std::optional<Millicores> cpu);
std::string text_of(std::optional<Bytes> memory);
std::string count_text(std::size_t count);
std::string money_text(std::string_view currency, double amount);
// Such as "5 min" or "3 days".
std::string span_text(Duration span);

}  // namespace plimsoll::aggregator::dashboard
