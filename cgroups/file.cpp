#include "cgroups/file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>

namespace plimsoll::cgroups {

absl::Status errno_status(std::string_view doing) {
  const int error = errno;
  return absl::ErrnoToStatus(error, std::string(doing));
}

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

File File::for_reading(const Path& path) { return File(::open(path.c_str(), O_RDONLY | O_CLOEXEC)); }
File File::for_writing(const Path& path) { return File(::open(path.c_str(), O_WRONLY | O_CLOEXEC)); }
File File::for_both(const Path& path) { return File(::open(path.c_str(), O_RDWR | O_CLOEXEC)); }

std::optional<std::string_view> File::read(std::span<char> buffer) const {
  const ssize_t size = ::pread(descriptor_, buffer.data(), buffer.size(), 0);
  if (size < 0) return std::nullopt;
  return std::string_view(buffer.data(), size);
}

std::optional<std::string_view> File::read_to_end(std::span<char> buffer) const {
  std::size_t filled = 0;
  while (filled < buffer.size()) {
    const ssize_t size =
        ::pread(descriptor_, buffer.data() + filled, buffer.size() - filled, static_cast<off_t>(filled));
    if (size < 0) return std::nullopt;
    if (size == 0) break;
    filled += size;
  }
  return std::string_view(buffer.data(), filled);
}

std::optional<std::int64_t> File::read_number() const {
  std::array<char, 32> buffer;
  const auto text = read(buffer);
  return text ? parse_number(*text) : std::nullopt;
}

bool File::write(std::string_view text) const {
  return ::pwrite(descriptor_, text.data(), text.size(), 0) == static_cast<ssize_t>(text.size());
}

bool File::write_number(std::int64_t number) const {
  if (number == kUnlimited) return write("max");
  const fmt::format_int digits(number);
  return write({digits.data(), digits.size()});
}

std::optional<std::int64_t> parse_number(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  if (text.starts_with("max")) return kUnlimited;
  std::int64_t number = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), number).ec != std::errc{}) return std::nullopt;
  return number;
}

absl::StatusOr<std::string> read_file(const Path& path, std::size_t max_bytes) {
  const File file = File::for_reading(path);
  if (!file) return errno_status("cannot read " + path.string());
  std::string text;
  std::array<char, 8192> chunk;
  while (const ssize_t size = ::read(file.descriptor(), chunk.data(), chunk.size())) {
    if (size < 0) return errno_status("cannot read " + path.string());
    if (text.size() + size > max_bytes) {
      return absl::OutOfRangeError(
          fmt::format("{} is larger than the limit of {} KiB", path.string(), max_bytes >> 10));
    }
    text.append(chunk.data(), size);
  }
  return text;
}

}  // namespace plimsoll::cgroups
