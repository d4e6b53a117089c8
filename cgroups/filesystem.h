#pragma once

// Space on the node's filesystems, and who takes it.

#include <absl/status/status.h>
#include <dirent.h>
#include <sys/types.h>

#include <cmath>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "cgroups/file.h"

namespace plimsoll::cgroups {

// As in st_dev.
using Device = std::uint64_t;

// Allocated blocks, in bytes, and inodes.
struct Footprint {
  std::int64_t bytes = 0;
  std::int64_t inodes = 0;

  bool operator==(const Footprint&) const = default;
  void operator+=(const Footprint& other) {
    bytes += other.bytes;
    inodes += other.inodes;
  }
};
using Footprints = std::map<Device, Footprint>;

struct Space {
  Device device = 0;
  Footprint capacity;
  // To those who are not root, as kubelet counts it.
  Footprint available;
  Footprint used;
};

// From now on, paths here are the host's, even from a container that shares its PID namespace. Call it before
// any thread starts.
void see_files_as_init_does();

// Of the filesystem that holds `path`, or would. Nothing stays open, so it can still be unmounted.
std::optional<Space> space_at(Path path);

// Adds up a directory tree, a little at a time, in memory that grows only with its depth. It stays on the
// root's mount and follows no link. A file with several names counts a share under each.
class TreeWalk {
 public:
  static constexpr std::size_t kDeepest = 256;

  explicit TreeWalk(const Path& root);

  // Looks at up to `entries` more. True while some are left.
  bool advance(int entries);

  Device device() const { return device_; }
  Footprint total() const { return {bytes_, std::llround(inodes_)}; }
  // The first thing that could not be counted. A file that vanishes is no problem.
  const absl::Status& problem() const { return problem_; }

 private:
  struct Closer {
    void operator()(DIR* directory) const { ::closedir(directory); }
  };

  void enter(int descriptor);
  void note_errno();

  Path root_;
  std::vector<std::unique_ptr<DIR, Closer>> stack_;
  Device device_ = 0;
  std::int64_t bytes_ = 0;
  double inodes_ = 0;
  absl::Status problem_;
};

struct FileSize {
  Device device = 0;
  std::uint64_t inode = 0;
  std::int64_t allocated = 0;
  bool deleted = false;
  bool writable = false;
};

// The regular files that a process has open. `budget` falls by one for each descriptor, and ends the list.
void for_each_open_file(pid_t pid, int& budget, const std::function<void(const FileSize&)>& visit);

// A container's overlay root: where its changes are kept, and the device that its files claim to be on.
struct Layer {
  Path directory;
  Device overlay = 0;
};
std::optional<Layer> writable_layer_of(pid_t pid);
std::optional<Path> parse_upper_directory(std::string_view mountinfo);

// A container's log is the file `log` and those that rotation has renamed to `log`.DATE-TIME.
std::vector<FileSize> log_files(const Path& log);
void remove_log_files(const Path& log);

}  // namespace plimsoll::cgroups
