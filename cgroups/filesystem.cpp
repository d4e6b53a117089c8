#include "cgroups/filesystem.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace plimsoll::cgroups {
namespace {

constexpr int kAsDirectory = O_RDONLY | O_DIRECTORY | O_CLOEXEC;

int open_from(int directory, const char* path, int flags, std::uint64_t resolve) {
  open_how how{.flags = static_cast<std::uint64_t>(flags), .resolve = resolve};
  return static_cast<int>(::syscall(SYS_openat2, directory, path, &how, sizeof how));
}

File& host_root() {
  static File root(::open("/", O_PATH | O_CLOEXEC));
  return root;
}

int open_on_host(const Path& path, int flags) {
  return open_from(host_root().descriptor(), path.c_str(), flags, RESOLVE_IN_ROOT);
}

// It takes what the kernel has cached, so a dead network filesystem cannot hang it.
std::optional<struct statx> status_of(int directory, const char* name, int flags) {
  struct statx status{};
  const int result = ::statx(directory, name, flags | AT_STATX_DONT_SYNC | AT_NO_AUTOMOUNT,
                             STATX_TYPE | STATX_MODE | STATX_NLINK | STATX_INO | STATX_BLOCKS, &status);
  return result == 0 ? std::optional(status) : std::nullopt;
}

Device device_of(const struct statx& status) { return makedev(status.stx_dev_major, status.stx_dev_minor); }

FileSize size_of(const struct statx& status) {
  return {device_of(status), status.stx_ino, static_cast<std::int64_t>(status.stx_blocks) * 512,
          status.stx_nlink == 0, true};
}

bool is_dot(std::string_view name) { return name == "." || name == ".."; }

// Takes the descriptor, and goes on while `visit` is true.
void for_each_name(int descriptor, const std::function<bool(int directory, const char* name)>& visit) {
  const std::unique_ptr<DIR, int (*)(DIR*)> directory(::fdopendir(descriptor), ::closedir);
  if (!directory) return;
  while (const dirent* entry = ::readdir(directory.get())) {
    if (!is_dot(entry->d_name) && !visit(descriptor, entry->d_name)) return;
  }
}

// None, or as kubelet writes it.
bool is_rotation_suffix(std::string suffix) {
  std::ranges::replace_if(suffix, [](char c) { return c >= '0' && c <= '9'; }, '0');
  const std::string dated = ".00000000-000000";
  return suffix.empty() || suffix == dated || suffix == dated + ".gz" || suffix == dated + ".tmp";
}

void for_each_log_file(const Path& log, const std::function<void(int, const char*, const FileSize&)>& visit) {
  if (!log.is_absolute() || !log.has_filename()) return;
  const std::string stem = log.filename();
  for_each_name(open_on_host(log.parent_path(), kAsDirectory), [&](int directory, const char* name) {
    if (!std::string_view(name).starts_with(stem) || !is_rotation_suffix(name + stem.size())) return true;
    const auto status = status_of(directory, name, AT_SYMLINK_NOFOLLOW);
    if (status && S_ISREG(status->stx_mode)) visit(directory, name, size_of(*status));
    return true;
  });
}

}  // namespace

void see_files_as_init_does() { host_root() = File(::open("/proc/1/root", O_PATH | O_CLOEXEC)); }

std::optional<Space> space_at(Path path) {
  File place(open_on_host(path, O_PATH | O_CLOEXEC));
  while (!place && errno == ENOENT && path.has_relative_path()) {
    path = path.parent_path();
    place = File(open_on_host(path, O_PATH | O_CLOEXEC));
  }
  struct statfs counts{};
  const auto status = status_of(place.descriptor(), "", AT_EMPTY_PATH);
  if (!status || ::fstatfs(place.descriptor(), &counts) != 0) return std::nullopt;
  const auto footprint = [&counts](fsblkcnt_t blocks, fsfilcnt_t inodes) {
    return Footprint{static_cast<std::int64_t>(blocks) * counts.f_frsize, static_cast<std::int64_t>(inodes)};
  };
  return Space{device_of(*status), footprint(counts.f_blocks, counts.f_files),
               footprint(counts.f_bavail, counts.f_ffree),
               footprint(counts.f_blocks - counts.f_bfree, counts.f_files - counts.f_ffree)};
}

TreeWalk::TreeWalk(const Path& root) : root_(root) {
  const int descriptor = open_on_host(root, kAsDirectory);
  if (const auto status = descriptor >= 0 ? status_of(descriptor, "", AT_EMPTY_PATH) : std::nullopt)
    device_ = device_of(*status);
  enter(descriptor);
}

void TreeWalk::note_errno() {
  // The rest mean that the name has just become a file, a link or a mount.
  if (errno != ENOENT && errno != ENOTDIR && errno != ELOOP && errno != EXDEV)
    problem_.Update(errno_status("cannot measure " + root_.string()));
}

void TreeWalk::enter(int descriptor) {
  if (descriptor < 0) return note_errno();
  if (DIR* directory = ::fdopendir(descriptor)) stack_.emplace_back(directory);
}

bool TreeWalk::advance(int entries) {
  for (; entries > 0 && !stack_.empty(); --entries) {
    const dirent* entry = ::readdir(stack_.back().get());
    if (entry == nullptr) stack_.pop_back();
    if (entry == nullptr || is_dot(entry->d_name)) continue;
    const int directory = ::dirfd(stack_.back().get());
    const auto status = status_of(directory, entry->d_name, AT_SYMLINK_NOFOLLOW);
    if (!status) note_errno();
    if (!status || (status->stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0) continue;
    const bool is_directory = S_ISDIR(status->stx_mode);
    const std::int64_t names = is_directory ? 1 : std::max<std::int64_t>(status->stx_nlink, 1);
    bytes_ += size_of(*status).allocated / names;
    inodes_ += 1.0 / static_cast<double>(names);
    if (!is_directory) continue;
    if (stack_.size() < kDeepest) {
      enter(open_from(directory, entry->d_name, kAsDirectory, RESOLVE_NO_XDEV | RESOLVE_NO_SYMLINKS));
    } else {
      problem_.Update(absl::OutOfRangeError(
          fmt::format("cannot measure {}: it is more than {} directories deep", root_.string(), kDeepest)));
    }
  }
  return !stack_.empty();
}

void for_each_open_file(pid_t pid, int& budget, const std::function<void(const FileSize&)>& visit) {
  for_each_name(::open(fmt::format("/proc/{}/fd", pid).c_str(), kAsDirectory),
                [&](int table, const char* name) {
                  if (const auto status = status_of(table, name, 0); status && S_ISREG(status->stx_mode)) {
                    FileSize file = size_of(*status);
                    // The link's own mode is the descriptor's.
                    const auto link = status_of(table, name, AT_SYMLINK_NOFOLLOW);
                    file.writable = link && (link->stx_mode & S_IWUSR) != 0;
                    visit(file);
                  }
                  return --budget > 0;
                });
}

std::optional<Path> parse_upper_directory(std::string_view mountinfo) {
  constexpr absl::string_view kOption = "upperdir=";
  for (const absl::string_view line :
       absl::StrSplit(absl::string_view(mountinfo.data(), mountinfo.size()), '\n')) {
    const std::vector<absl::string_view> fields = absl::StrSplit(line, ' ');
    if (fields.size() < 10 || fields[4] != "/" || fields[fields.size() - 3] != "overlay") continue;
    for (const absl::string_view option : absl::StrSplit(fields.back(), ',')) {
      std::string path;
      if (option.substr(0, kOption.size()) == kOption &&
          absl::CUnescape(option.substr(kOption.size()), &path) && path.starts_with('/'))
        return path;
    }
  }
  return std::nullopt;
}

std::optional<Layer> writable_layer_of(pid_t pid) {
  const auto directory =
      parse_upper_directory(read_file(fmt::format("/proc/{}/mountinfo", pid)).value_or(""));
  const auto root = status_of(AT_FDCWD, fmt::format("/proc/{}/root", pid).c_str(), 0);
  return directory && root ? std::optional(Layer{*directory, device_of(*root)}) : std::nullopt;
}

std::vector<FileSize> log_files(const Path& log) {
  std::vector<FileSize> files;
  for_each_log_file(log, [&files](int, const char*, const FileSize& file) { files.push_back(file); });
  return files;
}

void remove_log_files(const Path& log) {
  for_each_log_file(log,
                    [](int directory, const char* name, const FileSize&) { ::unlinkat(directory, name, 0); });
}

}  // namespace plimsoll::cgroups
