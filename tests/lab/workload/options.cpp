#include "options.h"

namespace load {

Options::Options(std::span<char*> words) {
  for (const std::string word : words) {
    const auto equals = word.find('=');
    if (equals == std::string::npos) {
      activity_ = word;
    } else {
      values_[word.substr(0, equals)] = word.substr(equals + 1);
    }
  }
}

std::string Options::text(const std::string& key, const std::string& fallback) const {
  const auto found = values_.find(key);
  return found == values_.end() ? fallback : found->second;
}

std::int64_t Options::number(const std::string& key, std::int64_t fallback) const {
  const auto found = values_.find(key);
  return found == values_.end() ? fallback : std::stoll(found->second);
}

}  // namespace load
