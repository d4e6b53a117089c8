#pragma once

#include <absl/status/statusor.h>

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace plimsoll::cri {

struct Sandbox {
  std::string id;
  std::string pod_uid;
  std::string pod_namespace;
  std::string pod_name;
  bool ready = false;
  std::map<std::string, std::string> annotations;
};

struct Container {
  std::string id;
  std::string sandbox_id;
  std::string name;
  std::string image;
  bool running = false;
  bool exited = false;
  std::int64_t created_at_nanoseconds = 0;
};

struct Image {
  std::string id;
  // Its tags, then its digests.
  std::vector<std::string> names;
  std::int64_t size = 0;
  bool pinned = false;
};

// Directories on the filesystems that hold them.
struct Filesystems {
  std::string images;
  std::string layers;
};

// As in the protocol, zero means "not set" in a status and "unchanged" in an update.
struct Resources {
  std::int64_t cpu_period_microseconds = 0;
  std::int64_t cpu_quota_microseconds = 0;
  std::int64_t cpu_shares = 0;
  std::int64_t memory_limit_bytes = 0;
};

struct ContainerDetails {
  // Zero where the runtime does not tell.
  int pid = 0;
  // What the runtime has stored, which need not be what the cgroup holds.
  Resources resources;
  std::string log_path;
  // From the path in the container to the path on the host.
  std::map<std::string, std::string> mounts;
  // Those of its image volumes.
  std::vector<std::string> mounted_images;
};

// A CRI v1 client, safe to share between threads. Each call has a deadline, and a lost connection is
// retried in the background at least once a second.
class Client {
 public:
  explicit Client(const std::string& endpoint, std::chrono::milliseconds deadline = std::chrono::seconds(10));
  ~Client();

  // For example "containerd 1.7.24".
  absl::StatusOr<std::string> version() const;
  absl::StatusOr<std::vector<Sandbox>> list_sandboxes() const;
  absl::StatusOr<std::vector<Container>> list_containers() const;
  absl::StatusOr<ContainerDetails> container_details(const std::string& id) const;
  // The image's STOPSIGNAL as written, or empty.
  absl::StatusOr<std::string> image_stop_signal(const std::string& image) const;

  absl::StatusOr<std::vector<Image>> list_images() const;
  // The id of the image that sandboxes run. Empty if the runtime names none, as those that pin it need not.
  absl::StatusOr<std::string> sandbox_image() const;
  absl::StatusOr<Filesystems> filesystems() const;

  absl::Status remove_container(const std::string& id) const;
  absl::Status remove_image(const std::string& id) const;
  absl::Status update_resources(const std::string& container_id, const Resources& resources) const;
  absl::Status stop_sandbox(const std::string& id) const;

 private:
  struct Connection;
  std::unique_ptr<Connection> connection_;
};

}  // namespace plimsoll::cri
