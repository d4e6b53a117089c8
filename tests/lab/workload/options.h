#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>

namespace load {

// The command line: an activity's name, then KEY=VALUE words. lab/load.py documents them.
class Options {
 public:
  explicit Options(std::span<char*> words);

  [[nodiscard]] const std::string& activity() const { return activity_; }
  [[nodiscard]] std::string text(const std::string& key, const std::string& fallback) const;
  [[nodiscard]] std::int64_t number(const std::string& key, std::int64_t fallback) const;

 private:
  std::string activity_ = "idle";
  std::map<std::string, std::string> values_;
};

}  // namespace load
