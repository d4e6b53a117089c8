#include "agent/aggregator/dashboard/html.h"

#include <absl/strings/str_replace.h>

namespace plimsoll::aggregator::dashboard {

Html::Html(std::string_view text)
    : markup_(absl::StrReplaceAll(
          {text.data(), text.size()},
          {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}})) {}

}  // namespace plimsoll::aggregator::dashboard
