#include "agent/kube/yaml.h"

#include "agent/model/text.h"
#include "cgroups/file.h"

namespace plimsoll::kube {

Status read_yaml_documents(const std::filesystem::path& path,
                           const std::function<Status(const YAML::Node&)>& read) {
  ASSIGN_OR_RETURN(const std::string text, cgroups::read_file(path, kLargestYamlFile));
  try {
    for (const YAML::Node& document : YAML::LoadAll(text)) {
      if (document.IsNull()) continue;
      if (const Status status = read(document); !status.ok()) return within(path.string(), status);
    }
  } catch (const YAML::ParserException& error) {
    // The line itself is not shown, because it may hold a credential.
    const char* hint = text.find("\n\t") != std::string::npos ? "; indent with spaces, not tabs" : "";
    return invalid("{}, line {}: not valid YAML ({}){}", path.string(), error.mark.line + 1,
                   printable(error.msg), hint);
  } catch (const YAML::Exception& error) {
    if (error.mark.is_null()) return invalid("{}: {}", path.string(), printable(error.msg));
    return invalid("{}, line {}: {}", path.string(), error.mark.line + 1, printable(error.msg));
  }
  return absl::OkStatus();
}

Status read_yaml_map(const std::filesystem::path& path,
                     const std::function<Status(const YAML::Node&)>& read) {
  bool seen = false;
  return read_yaml_documents(path, [&](const YAML::Node& document) {
    if (std::exchange(seen, true))
      return invalid("expected one YAML document, but another starts at line {}", document.Mark().line + 1);
    return document.IsMap() ? read(document) : invalid("expected lines of the form `key: value`");
  });
}

YAML::Node descend(const YAML::Node& node, std::initializer_list<const char*> keys) {
  YAML::Node current = node;
  for (const char* key : keys) {
    if (!current.IsMap()) return {};
    const YAML::Node next = std::as_const(current)[key];
    if (!next) return {};
    // Assignment would overwrite the node that `current` refers to.
    current.reset(next);
  }
  return current;
}

std::string text_at(const YAML::Node& node, std::initializer_list<const char*> keys) {
  const YAML::Node found = descend(node, keys);
  if (found.IsNull()) return "";
  if (!found.IsScalar()) throw YAML::Exception(found.Mark(), "expected a single value, not a list or a map");
  return found.Scalar();
}

std::map<std::string, std::string> text_map(const YAML::Node& node) {
  if (!node.IsNull() && !node.IsMap())
    throw YAML::Exception(node.Mark(), "expected lines of the form `key: value`");
  std::map<std::string, std::string> pairs;
  for (const auto& entry : node) {
    const std::string key = text_at(entry.first, {});
    if (!pairs.emplace(key, text_at(entry.second, {})).second) {
      throw YAML::Exception(entry.first.Mark(), in_quotes(key) + " is given twice");
    }
  }
  return pairs;
}

}  // namespace plimsoll::kube
