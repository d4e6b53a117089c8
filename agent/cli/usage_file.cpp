#include "agent/cli/usage_file.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>
#include <absl/time/time.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "agent/model/quantity.h"
#include "agent/model/text.h"

namespace plimsoll::cli {
namespace {

constexpr std::size_t kLongestLine = 64 << 10;
constexpr std::size_t kMostLines = 10'000'000;
constexpr std::size_t kMostLinesAboveHeader = 20;
constexpr std::array<std::string_view, 3> kColumns = {"timestamp", "cpu_cores", "memory_bytes"};

using Cells = std::vector<std::string_view>;

// Trimmed, and without their quotes.
void split(std::string_view line, char separator, Cells& cells) {
  cells.clear();
  bool quoted = false;
  for (std::size_t start = 0, end = 0; end <= line.size(); ++end) {
    if (end < line.size() && line[end] == '"') quoted = !quoted;
    if (end < line.size() && (quoted || line[end] != separator)) continue;
    absl::string_view cell = absl::StripAsciiWhitespace({line.data() + start, end - start});
    if (absl::ConsumePrefix(&cell, "\"") && absl::ConsumeSuffix(&cell, "\""))
      cell = absl::StripAsciiWhitespace(cell);
    cells.emplace_back(cell.data(), cell.size());
    start = end + 1;
  }
}

// Such as 62,991,292. With only one separator it could be a fraction.
bool is_grouped(std::string_view text) {
  if (text.size() < 9 || text.size() % 4 == 0) return false;
  const char separator = text[text.size() - 4];
  for (std::size_t at = 0; at < text.size(); ++at)
    if ((text.size() - at) % 4 == 0 ? text[at] != separator : !absl::ascii_isdigit(text[at])) return false;
  return separator == ',' || separator == '.' || separator == ' ';
}

std::optional<double> number_in(std::string text) {
  if (is_grouped(text)) std::erase(text, char{text[text.size() - 4]});
  // A lone comma is a decimal point.
  if (std::ranges::count(text, ',') == 1) std::ranges::replace(text, ',', '.');
  double number = 0;
  if (!absl::SimpleAtod(text, &number) || !std::isfinite(number)) return std::nullopt;
  return number;
}

Result<WallTime> time_in(const std::string& text) {
  constexpr double kLatest = 8e9;
  std::optional<double> seconds = number_in(text);
  if (seconds && text.find_first_of("eE") < 11)
    return invalid("{} has lost digits; save the column as plain numbers", in_quotes(text));
  // As seconds, these would be past the year 5000.
  if (seconds && *seconds >= 1e11) *seconds /= 1000;
  for (const char* format : {"%Y-%m-%d%ET%H:%M:%E*S%Ez", "%Y-%m-%d%ET%H:%M:%E*S", "%Y-%m-%d %H:%M:%E*S%Ez",
                             "%Y-%m-%d %H:%M:%E*S", "%Y-%m-%d %H:%M"}) {
    if (absl::Time time; !seconds && absl::ParseTime(format, text, &time, nullptr))
      seconds = absl::ToDoubleSeconds(time - absl::UnixEpoch());
  }
  if (!seconds || *seconds < 0 || *seconds > kLatest)
    return invalid("expected Unix seconds or a time like 2026-03-01T12:00:00Z, not {}", in_quotes(text));
  return WallTime(std::chrono::microseconds(std::llround(*seconds * 1e6)));
}

bool is_missing(const std::string& text) {
  static constexpr auto kWords = std::to_array<absl::string_view>({"", "nan", "null", "na", "n/a", "#n/a"});
  return std::ranges::any_of(kWords, [&](auto word) { return absl::EqualsIgnoreCase(text, word); });
}

Result<std::optional<double>> cores_in(const std::string& text) {
  if (is_missing(text)) return std::optional<double>();
  if (const auto number = number_in(text); number && *number >= 0) return number;
  if (const auto cpu = parse_millicores(text); cpu.ok()) return std::optional(cpu->real() / 1000);
  return invalid("expected cores, like 0.25 or 250m, not {}", in_quotes(text));
}

Result<std::optional<Bytes>> bytes_in(const std::string& text) {
  if (is_missing(text)) return std::optional<Bytes>();
  const bool may_be_thousands =
      text.size() > 4 && text.size() < 8 && text.find_first_of(",.") == text.size() - 4;
  if (const auto number = number_in(text); number && *number >= 0) {
    if (!may_be_thousands || *number == 0) return std::optional(Bytes{1} * std::ceil(*number));
  } else if (const auto bytes = parse_bytes(text); bytes.ok()) {
    return std::optional(*bytes);
  }
  return invalid("expected bytes with no separators, like 268435456 or 256Mi, not {}", in_quotes(text));
}

class Reader {
 public:
  Status take(std::string_view line) {
    if (!separator_) return look_for_header(line);
    split(line, *separator_, cells_);
    if (std::ranges::all_of(cells_, &std::string_view::empty) || line.starts_with('#')) return {};
    // Files that were joined end to end repeat it.
    if (cells_.size() > places_[0] && column_name(cells_[places_[0]]) == kColumns[0]) return {};
    while (cells_.size() > width_ && cells_.back().empty()) cells_.pop_back();
    if (cells_.size() > width_ || cells_.size() <= std::ranges::max(places_))
      return invalid("has {} fields, and the header has {}", cells_.size(), width_);
    recommend::Sample& sample = samples.emplace_back();
    RETURN_IF_ERROR(read(0, time_in, sample.time));
    RETURN_IF_ERROR(read(1, cores_in, sample.cpu_cores));
    return read(2, bytes_in, sample.memory_peak);
  }

  bool has_header() const { return separator_.has_value(); }

  // A vector would need three times the memory while it grows.
  std::deque<recommend::Sample> samples;

 private:
  static std::string column_name(std::string_view cell) {
    std::string name = absl::AsciiStrToLower(std::string(cell));
    std::ranges::replace(name, ' ', '_');
    return name;
  }

  template <class Value>
  Status read(std::size_t column, Result<Value> (*parse)(const std::string&), Value& into) const {
    const Result<Value> value = parse(std::string(cells_[places_[column]]));
    if (!value.ok()) return within(kColumns[column], value.status());
    into = *value;
    return {};
  }

  Status look_for_header(std::string_view line) {
    for (const char separator : {',', ';', '\t', '|'}) {
      split(line, separator, cells_);
      const auto has = [&](std::string_view name) { return std::ranges::count(cells_, name, column_name); };
      if (!std::ranges::all_of(kColumns, has)) continue;
      for (std::size_t column = 0; column < kColumns.size(); ++column) {
        if (has(kColumns[column]) > 1) return invalid("two columns are named {}", kColumns[column]);
        places_[column] = std::ranges::find(cells_, kColumns[column], column_name) - cells_.begin();
      }
      separator_ = separator;
      width_ = cells_.size();
      break;
    }
    return {};
  }

  std::optional<char> separator_;
  std::array<std::size_t, 3> places_{};
  std::size_t width_ = 0;
  Cells cells_;
};

// Without its end, which is LF, CRLF or CR. False at the end of the file.
Result<bool> read_line(gzFile file, std::string& line) {
  line.clear();
  for (int byte = gzgetc(file); byte != '\n'; byte = gzgetc(file)) {
    if (byte == '\r') {
      if (const int next = gzgetc(file); next >= 0 && next != '\n') gzungetc(next, file);
      break;
    }
    if (byte < 0) {
      int code = Z_OK;
      gzerror(file, &code);
      if (code == Z_OK) return !line.empty();
      return invalid("{}", code == Z_ERRNO ? std::strerror(errno) : "the gzip data is damaged or cut short");
    }
    if (byte == 0) return invalid("this is not UTF-8 text; save it as CSV in UTF-8");
    if (line.size() == kLongestLine) return invalid("is longer than {} bytes", kLongestLine);
    line += static_cast<char>(byte);
  }
  return true;
}

}  // namespace

Result<std::deque<recommend::Sample>> read_usage_file(const std::string& path) {
  const std::string name = path == "-" ? "standard input" : printable(path);
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(
      path == "-" ? gzdopen(::dup(STDIN_FILENO), "r") : gzopen(path.c_str(), "r"), gzclose);
  if (!file) return invalid("{}: {}", name, std::strerror(errno));

  Reader reader;
  std::string line;
  for (std::size_t number = 1; reader.has_header() || number <= kMostLinesAboveHeader; ++number) {
    const Result<bool> more = read_line(file.get(), line);
    if (more.ok() && !*more) break;
    if (number > kMostLines) return invalid("{}: has more than {} lines", name, kMostLines);
    if (line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);
    if (const Status status = more.ok() ? reader.take(line) : more.status(); !status.ok())
      return within(fmt::format("{}: line {}", name, number), status);
  }
  if (!reader.has_header()) return invalid("{}: found no header with timestamp,cpu_cores,memory_bytes", name);
  if (reader.samples.empty()) return invalid("{}: has no rows under its header", name);
  if (!std::ranges::is_sorted(reader.samples, {}, &recommend::Sample::time))
    std::ranges::stable_sort(reader.samples, {}, &recommend::Sample::time);
  return std::move(reader.samples);
}

}  // namespace plimsoll::cli
