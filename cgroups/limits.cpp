#include "cgroups/limits.h"

#include <fmt/format.h>
#include <libcgroup.h>

#include <cerrno>
#include <memory>
#include <string>

#include "cgroups/systemd.h"

namespace plimsoll::cgroups {
namespace {

// Each call makes a new object with one value, because libcgroup writes back every value that it has loaded.
absl::Status write_value(const Path& path, const char* controller, const char* key,
                         const std::string& value) {
  static const int init_error = cgroup_init();
  const auto destroy = [](cgroup* group) { cgroup_free(&group); };
  const std::unique_ptr<cgroup, decltype(destroy)> group(
      cgroup_new_cgroup(path.lexically_relative(kMountPoint).c_str()), destroy);
  int error = init_error;
  if (error == 0)
    error = cgroup_set_value_string(cgroup_add_controller(group.get(), controller), key, value.c_str());
  if (error == 0) error = cgroup_modify_cgroup(group.get());
  if (error == 0) return absl::OkStatus();
  return absl::InternalError(
      fmt::format("cannot write {} to {}: {}", value, (path / key).string(), cgroup_strerror(error)));
}

}  // namespace

absl::StatusOr<Limits> read_limits(const Path& cgroup) {
  const auto memory = File::for_reading(cgroup / "memory.max").read_number();
  if (!memory) return absl::NotFoundError(fmt::format("cannot read {}/memory.max", cgroup.string()));
  Limits limits{.memory_bytes = *memory};
  // The file is absent where the CPU controller is off, and then nothing limits CPU.
  if (const auto cpu = read_file(cgroup / "cpu.max"); cpu.ok()) {
    const auto quota = parse_number(*cpu);
    const auto period = parse_number(std::string_view(*cpu).substr(cpu->find(' ') + 1));
    if (!quota || !period)
      return absl::InternalError(fmt::format("cannot parse {}/cpu.max", cgroup.string()));
    limits.cpu_quota_microseconds = *quota;
    limits.cpu_period_microseconds = *period;
  }
  return limits;
}

File open_inner_memory_limit(const Path& container) {
  return File::for_both(container / "container/memory.max");
}

void raise_inner_memory_limit(const File& inner, std::int64_t from, std::int64_t to) {
  if (inner && to > from && inner.read_number() == from) inner.write_number(to);
}

absl::Status write_limits(const Path& cgroup, Driver driver, const LimitsUpdate& update) {
  if (!update.memory_bytes && !update.cpu_quota_microseconds && !update.cpu_weight) return absl::OkStatus();
  if (driver == Driver::kSystemd) return set_unit_limits(cgroup.filename(), update);
  absl::Status status;
  if (update.memory_bytes) {
    status.Update(write_value(cgroup, "memory", "memory.max", std::to_string(*update.memory_bytes)));
  }
  if (update.cpu_quota_microseconds) {
    status.Update(
        write_value(cgroup, "cpu", "cpu.max",
                    fmt::format("{} {}", *update.cpu_quota_microseconds, update.cpu_period_microseconds)));
  }
  if (update.cpu_weight)
    status.Update(write_value(cgroup, "cpu", "cpu.weight", std::to_string(*update.cpu_weight)));
  return status;
}

absl::Status reclaim(const Path& cgroup, std::int64_t bytes) {
  const File file = File::for_writing(cgroup / "memory.reclaim");
  if (file && (file.write_number(bytes) || errno == EAGAIN)) return absl::OkStatus();
  return errno_status("cannot reclaim from " + cgroup.string());
}

}  // namespace plimsoll::cgroups
