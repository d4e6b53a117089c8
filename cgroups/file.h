#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <filesystem>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace plimsoll::cgroups {

using Path = std::filesystem::path;

// How the kernel's word `max` reads as a number.
inline constexpr std::int64_t kUnlimited = std::numeric_limits<std::int64_t>::max();

// The current errno as a status that names what was being done.
absl::Status errno_status(std::string_view doing);

// An owned descriptor. Once it is open, reads and writes neither allocate nor look up a path.
class File {
 public:
  File() = default;
  explicit File(int descriptor) : descriptor_(descriptor) {}
  File(File&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  File& operator=(File&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~File();

  // On failure the file is closed, errno says why, and each read or write fails.
  static File for_reading(const Path& path);
  static File for_writing(const Path& path);
  static File for_both(const Path& path);

  explicit operator bool() const { return descriptor_ >= 0; }
  int descriptor() const { return descriptor_; }

  // One read from the start. Suits kernel files that are rendered whole.
  std::optional<std::string_view> read(std::span<char> buffer) const;
  // Reads from the start until the end of the file or of the buffer.
  std::optional<std::string_view> read_to_end(std::span<char> buffer) const;
  std::optional<std::int64_t> read_number() const;

  bool write(std::string_view text) const;
  bool write_number(std::int64_t number) const;

 private:
  int descriptor_ = -1;
};

// The leading integer of `text`, after any blanks; `max` gives kUnlimited.
std::optional<std::int64_t> parse_number(std::string_view text);

// A whole file. One that is larger than `max_bytes` is an error.
absl::StatusOr<std::string> read_file(const Path& path, std::size_t max_bytes = 4 << 20);

}  // namespace plimsoll::cgroups
