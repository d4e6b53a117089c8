#pragma once

// The one place that reads users' YAML and JSON files.

#include <filesystem>
#include <functional>
#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "agent/model/result.h"

namespace plimsoll::kube {

// A value, with aliases and `<<` resolved. Where it is not what a method expects, the method throws, for
// `naming_the_file` to report.
struct Yaml {
  enum class Kind { kNull, kText, kList, kMap };
  using Keys = std::initializer_list<std::string_view>;

  static constexpr std::size_t kLargestFile = 4 << 20;
  static constexpr std::size_t kDeepest = 64;
  // Each use of an alias counts in full, towards this and towards the size.
  static constexpr std::size_t kMostValues = 250'000;

  Kind kind = Kind::kNull;
  bool quoted = false;
  int line = 0;
  // Its name, if it is in a map.
  std::string key;
  std::string scalar;
  std::vector<Yaml> children;

  bool is_null() const { return kind == Kind::kNull; }
  // The value at the end of `keys`, or null, which reads as empty and as false.
  const Yaml& at(Keys keys) const;
  const std::string& text() const;
  bool flag() const;
  const std::vector<Yaml>& items() const;
  const std::vector<Yaml>& entries() const;
  std::map<std::string, std::string> text_map() const;

  // For a format that grows: a key that is not known passes, unless it is close to one that is.
  void refuse_misspellings(Keys known) const;
  [[noreturn]] void refuse(const std::string& why) const;
};

// What a repeated key means.
enum class Repeats { kRefused, kLastWins };

// Those that are not empty.
Result<std::vector<Yaml>> load_yaml_documents(const std::filesystem::path& path,
                                              Repeats repeats = Repeats::kRefused);

// Whatever goes wrong in `read`, the error names the file, and the line if it is known.
Status naming_the_file(const std::filesystem::path& path, const std::function<Status()>& read);

// For a file of one map. An empty file is not given to `read`.
Status read_yaml_map(const std::filesystem::path& path, const std::function<Status(const Yaml&)>& read,
                     Repeats repeats = Repeats::kRefused);

}  // namespace plimsoll::kube
