#include "agent/serving/process.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

namespace plimsoll {

using cgroups::File;

Result<File> take_lock(const cgroups::Path& path, std::string_view program) {
  std::error_code failure;
  if (path.has_parent_path()) std::filesystem::create_directories(path.parent_path(), failure);
  if (failure) return absl::ErrnoToStatus(failure.value(), "cannot create " + path.parent_path().string());
  File lock(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (!lock) return cgroups::errno_status("cannot create " + path.string());
  if (::flock(lock.descriptor(), LOCK_EX | LOCK_NB) != 0)
    return absl::AlreadyExistsError(fmt::format("another {} holds {}", program, path.string()));
  return lock;
}

Status replace_file(const cgroups::Path& path, const std::string& text) {
  if (const auto present = cgroups::read_file(path, text.size() + 1); present.ok() && *present == text)
    return absl::OkStatus();
  const cgroups::Path draft = path.string() + ".new";
  const File file(::open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  // A short write sets no errno.
  if (file) errno = ENOSPC;
  const bool stored = file && file.write(text) && ::fsync(file.descriptor()) == 0 &&
                      ::rename(draft.c_str(), path.c_str()) == 0 &&
                      ::fsync(File::for_reading(path.parent_path()).descriptor()) == 0;
  return stored ? absl::OkStatus() : cgroups::errno_status("cannot write " + path.string());
}

}  // namespace plimsoll
