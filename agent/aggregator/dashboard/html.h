#pragma once

// Markup can be made only from a literal pattern, and whatever is put into one is escaped.

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <type_traits>

namespace plimsoll::aggregator::dashboard {

class Html {
 public:
  Html() = default;
  // Fit for an element's content, and for an attribute in double quotes.
  explicit Html(std::string_view text);

  Html& operator+=(const Html& more) {
    markup_ += more.markup_;
    return *this;
  }
  const std::string& markup() const { return markup_; }
  bool empty() const { return markup_.empty(); }

  template <class... Values>
  static Html format(
      fmt::format_string<std::conditional_t<std::is_arithmetic_v<Values>, Values, std::string>...> pattern,
      const Values&... values) {
    Html result;
    result.markup_ = fmt::format(pattern, safe(values)...);
    return result;
  }

 private:
  template <class Value>
  static auto safe(const Value& value) {
    if constexpr (std::is_arithmetic_v<Value>) {
      return value;
    } else {
      return Html(value).markup_;
    }
  }

  std::string markup_;
};

}  // namespace plimsoll::aggregator::dashboard
