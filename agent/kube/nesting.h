#pragma once

#include <algorithm>
#include <string_view>

namespace plimsoll::kube {

// How deep a JSON text nests, as it arrives. The JSON library has no limit, and copies and prints by
// recursion.
class NestingGauge {
 public:
  int deepest_after(std::string_view more) {
    for (const char letter : more) {
      if (escaped_) {
        escaped_ = false;
      } else if (letter == '"') {
        in_string_ = !in_string_;
      } else if (in_string_) {
        escaped_ = letter == '\\';
      } else if (letter == '[' || letter == '{') {
        deepest_ = std::max(deepest_, ++depth_);
      } else if ((letter == ']' || letter == '}') && depth_ > 0) {
        --depth_;
      }
    }
    return deepest_;
  }

 private:
  int depth_ = 0;
  int deepest_ = 0;
  bool in_string_ = false;
  bool escaped_ = false;
};

}  // namespace plimsoll::kube
