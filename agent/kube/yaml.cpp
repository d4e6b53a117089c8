#include "agent/kube/yaml.h"

#include <absl/strings/ascii.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <sstream>

#include "agent/model/text.h"
#include "cgroups/file.h"

namespace plimsoll::kube {
namespace {

struct Refusal : std::runtime_error {
  Refusal(int at_line, const std::string& why) : std::runtime_error(why), line(at_line) {}
  int line;
};

constexpr const char* kNoBreakSpace = "\xC2\xA0";

std::string too_many_values() { return fmt::format("more than the limit of {} values", Yaml::kMostValues); }

// yaml-cpp's own tree has no limits, ignores `<<`, and takes the first of two equal keys without a word.
class Builder : public YAML::EventHandler {
 public:
  explicit Builder(Repeats repeats) : repeats_(repeats) {}

  void OnDocumentStart(const YAML::Mark& mark) override {
    // The parser never gets past some stray characters, and makes empty documents of them for ever.
    if (std::exchange(document_start_, mark.pos) == mark.pos)
      throw YAML::ParserException(mark, "unexpected character");
    anchors_.clear();
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    open(mark, anchor, Yaml::Kind::kNull);
    close();
  }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    Yaml& value = open(mark, anchor, Yaml::Kind::kText);
    value.quoted = tag != "?";
    value.scalar = text;
    // The parser keeps a tab at the end of a line.
    if (!value.quoted) absl::StripTrailingAsciiWhitespace(&value.scalar);
    bytes_ += text.size();
    close();
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) throw Refusal(mark.line + 1, "an alias is inside its own anchor");
    charge_copy(found->second, open_.size(), mark.line + 1);
    attach(found->second);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(mark, anchor, Yaml::Kind::kList);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(mark, anchor, Yaml::Kind::kMap);
  }
  void OnMapEnd() override {
    settle_keys(open_.back().value);
    close();
  }

  std::vector<Yaml> documents;

 private:
  struct Unfinished {
    Yaml value;
    YAML::anchor_t anchor;
    // The last child is a key that still lacks its value.
    bool has_key = false;
  };

  void charge(std::size_t depth, int line) {
    if (depth > Yaml::kDeepest)
      throw Refusal(line, fmt::format("nested deeper than the limit of {} levels", Yaml::kDeepest));
    if (++values_ > Yaml::kMostValues) throw Refusal(line, too_many_values());
  }

  void charge_copy(const Yaml& value, std::size_t depth, int line) {
    charge(depth, line);
    bytes_ += value.key.size() + value.scalar.size();
    if (bytes_ > Yaml::kLargestFile)
      throw Refusal(line,
                    fmt::format("aliases expand it past the limit of {} MiB", Yaml::kLargestFile >> 20));
    for (const Yaml& child : value.children) charge_copy(child, depth + 1, line);
  }

  Yaml& open(const YAML::Mark& mark, YAML::anchor_t anchor, Yaml::Kind kind) {
    charge(open_.size(), mark.line + 1);
    open_.push_back({{.kind = kind, .line = mark.line + 1}, anchor});
    return open_.back().value;
  }

  void close() {
    Unfinished done = std::move(open_.back());
    open_.pop_back();
    if (done.anchor != YAML::NullAnchor) {
      charge_copy(done.value, 0, done.value.line);
      anchors_[done.anchor] = done.value;
    }
    attach(std::move(done.value));
  }

  void attach(Yaml value) {
    if (open_.empty()) {
      if (!value.is_null()) documents.push_back(std::move(value));
      return;
    }
    Unfinished& parent = open_.back();
    std::vector<Yaml>& children = parent.value.children;
    if (parent.has_key) {
      value.key = children.back().text();
      value.line = children.back().line;
      children.pop_back();
    }
    children.push_back(std::move(value));
    parent.has_key = parent.value.kind == Yaml::Kind::kMap && !parent.has_key;
  }

  // A map's own keys outrank those that `<<` brings, and of those the earlier win.
  void settle_keys(Yaml& map) const {
    std::map<std::string, std::size_t> places;
    std::vector<Yaml> settled;
    std::vector<Yaml> merged;
    settled.reserve(map.children.size());
    for (Yaml& entry : map.children) {
      if (entry.key == "<<" && entry.kind == Yaml::Kind::kList) {
        std::ranges::move(entry.children, std::back_inserter(merged));
      } else if (entry.key == "<<") {
        merged.push_back(std::move(entry));
      } else if (const auto [place, is_new] = places.emplace(entry.key, settled.size()); is_new) {
        settled.push_back(std::move(entry));
      } else if (repeats_ == Repeats::kLastWins) {
        settled[place->second] = std::move(entry);
      } else {
        entry.refuse(fmt::format("{} is given twice, first on line {}", in_quotes(entry.key),
                                 settled[place->second].line));
      }
    }
    for (const Yaml& source : merged) {
      for (const Yaml& entry : source.entries())
        if (places.emplace(entry.key, 0).second) settled.push_back(entry);
    }
    map.children = std::move(settled);
  }

  const Repeats repeats_;
  std::vector<Unfinished> open_;
  std::map<YAML::anchor_t, Yaml> anchors_;
  std::size_t values_ = 0;
  std::size_t bytes_ = 0;
  int document_start_ = -1;
};

// What a paste or an editor leaves, and the parser's own words do not name.
std::string hint_for(const std::string& text) {
  for (const auto& [trace, hint] : {std::pair{"```", "take out the Markdown fence"},
                                    {kNoBreakSpace, "it has no-break spaces, which look like plain ones"},
                                    {" // ", "a comment starts with #"},
                                    {"\n// ", "a comment starts with #"},
                                    {"\n\t", "indent with spaces, not tabs"}}) {
    if (("\n" + text).contains(trace)) return fmt::format("; {}", hint);
  }
  return "";
}

// JSON writers escape an emoji as two halves, which the parser knows only as one.
void join_surrogates(std::string& text) {
  const auto half_at = [&text](std::size_t at, unsigned first) -> std::optional<unsigned> {
    unsigned unit = 0;
    if (text.size() < at + 6 || text.compare(at, 2, "\\u") != 0) return std::nullopt;
    std::from_chars(&text[at + 2], &text[at + 6], unit, 16);
    return unit - first < 0x400 ? std::optional(unit - first) : std::nullopt;
  };
  std::string joined;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const auto high = text[at] == '\\' ? half_at(at, 0xD800) : std::nullopt;
    if (const auto low = high ? half_at(at + 6, 0xDC00) : std::nullopt) {
      joined += fmt::format("\\U{:08X}", 0x10000 + (high.value_or(0) << 10U) + *low);
      at += 11;
    } else {
      joined += text[at];
    }
  }
  text = std::move(joined);
}

[[noreturn]] void refuse_kind(const Yaml& value, std::string_view expected) {
  value.refuse(
      fmt::format("expected {}{}", expected, value.key.empty() ? "" : " for " + in_quotes(value.key)));
}

}  // namespace

const Yaml& Yaml::at(Keys keys) const {
  static const Yaml kAbsent;
  const Yaml* current = this;
  for (const std::string_view name : keys) {
    const auto found = std::ranges::find(current->entries(), name, &Yaml::key);
    if (found == current->children.end()) return kAbsent;
    current = &*found;
  }
  return *current;
}

const std::string& Yaml::text() const {
  if (kind == Kind::kList || kind == Kind::kMap) refuse_kind(*this, "a single value");
  return scalar;
}

bool Yaml::flag() const {
  bool value = false;
  if (!is_null() && !YAML::convert<bool>::decode(YAML::Node(text()), value))
    refuse_kind(*this, "true or false");
  return value;
}

const std::vector<Yaml>& Yaml::items() const {
  if (!is_null() && kind != Kind::kList) refuse_kind(*this, "a list");
  return children;
}

const std::vector<Yaml>& Yaml::entries() const {
  if (!is_null() && kind != Kind::kMap) refuse_kind(*this, "lines of the form `key: value`");
  return children;
}

std::map<std::string, std::string> Yaml::text_map() const {
  std::map<std::string, std::string> pairs;
  for (const Yaml& entry : entries()) pairs.emplace(entry.key, entry.text());
  return pairs;
}

void Yaml::refuse_misspellings(Keys known) const {
  for (const Yaml& entry : entries()) {
    if (entry.key.starts_with(kNoBreakSpace)) entry.refuse("indent with plain spaces, not no-break ones");
    if (std::ranges::contains(known, entry.key)) continue;
    if (const std::string hint = suggestion(entry.key, known); !hint.empty())
      entry.refuse(fmt::format("unknown key {}{}", in_quotes(entry.key), hint));
  }
}

void Yaml::refuse(const std::string& why) const { throw Refusal(line, why); }

Status naming_the_file(const std::filesystem::path& path, const std::function<Status()>& read) {
  const std::string name = printable(path.string());
  try {
    const Status status = read();
    return status.ok() ? status : within(name, status);
  } catch (const Refusal& refusal) {
    if (refusal.line == 0) return invalid("{}: {}", name, refusal.what());
    return invalid("{}, line {}: {}", name, refusal.line, refusal.what());
  }
}

Result<std::vector<Yaml>> load_yaml_documents(const std::filesystem::path& path, Repeats repeats) {
  ASSIGN_OR_RETURN(std::string text, cgroups::read_file(path, Yaml::kLargestFile));
  // To the parser a lone CR ends no line, so a first comment would swallow the file.
  if (!text.contains('\n')) std::ranges::replace(text, '\r', '\n');
  join_surrogates(text);
  Builder builder(repeats);
  RETURN_IF_ERROR(naming_the_file(path, [&] {
    // The parser queues all that is in brackets before it reports any of it.
    const auto is_mark = [](char letter) { return std::string_view("[]{},:?").contains(letter); };
    if (static_cast<std::size_t>(std::ranges::count_if(text, is_mark)) > 2 * Yaml::kMostValues)
      return invalid("{}", too_many_values());
    std::istringstream stream(text);
    try {
      YAML::Parser parser(stream);
      while (parser.HandleNextDocument(builder)) continue;
    } catch (const YAML::Exception& error) {
      // The line itself is not shown, because it may hold a credential.
      throw Refusal(error.mark.line + 1,
                    fmt::format("not valid YAML ({}){}", printable(error.msg), hint_for(text)));
    }
    return absl::OkStatus();
  }));
  return std::move(builder.documents);
}

Status read_yaml_map(const std::filesystem::path& path, const std::function<Status(const Yaml&)>& read,
                     Repeats repeats) {
  ASSIGN_OR_RETURN(const std::vector<Yaml> documents, load_yaml_documents(path, repeats));
  return naming_the_file(path, [&] {
    if (documents.size() > 1)
      return invalid("expected one YAML document, but another starts at line {}", documents[1].line);
    return documents.empty() ? absl::OkStatus() : read(documents.front());
  });
}

}  // namespace plimsoll::kube
