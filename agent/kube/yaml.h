#pragma once

// The one place that reads users' YAML and JSON files.

#include <yaml-cpp/yaml.h>

#include <filesystem>
#include <functional>
#include <initializer_list>
#include <map>
#include <string>
#include <vector>

#include "agent/model/result.h"

namespace plimsoll::kube {

inline constexpr std::size_t kLargestYamlFile = 4 << 20;

// Calls `read` for each document that is not empty. Whatever goes wrong, the error names the file, and the
// line if it is known.
Status read_yaml_documents(const std::filesystem::path& path,
                           const std::function<Status(const YAML::Node&)>& read);

// The same for a file of at most one document, which must be a map.
Status read_yaml_map(const std::filesystem::path& path, const std::function<Status(const YAML::Node&)>& read);

// The node at the end of `keys`, or a null node.
YAML::Node descend(const YAML::Node& node, std::initializer_list<const char*> keys);

// The text there, or nothing if it is absent. Throws, for the functions above to report, if it is not text.
std::string text_at(const YAML::Node& node, std::initializer_list<const char*> keys);

// A map of text to text. Throws in the same way, for a repeated key too.
std::map<std::string, std::string> text_map(const YAML::Node& node);

}  // namespace plimsoll::kube
