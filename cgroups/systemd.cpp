#include "cgroups/systemd.h"

#include <fmt/format.h>
#include <systemd/sd-bus.h>

#include <memory>
#include <vector>

namespace plimsoll::cgroups {
namespace {

constexpr std::uint64_t kCallTimeoutMicroseconds = 10'000'000;

using Property = std::pair<const char*, std::uint64_t>;

std::vector<Property> properties_of(const LimitsUpdate& update) {
  std::vector<Property> properties;
  if (update.memory_bytes) properties.emplace_back("MemoryMax", *update.memory_bytes);
  if (update.cpu_weight) properties.emplace_back("CPUWeight", *update.cpu_weight);
  if (update.cpu_quota_microseconds) {
    // systemd stores whole percents, and would round anything finer down when it reloads.
    constexpr std::int64_t kPercent = 10'000;
    const std::int64_t per_second =
        *update.cpu_quota_microseconds * 1'000'000 / update.cpu_period_microseconds;
    properties.emplace_back("CPUQuotaPerSecUSec", (per_second + kPercent - 1) / kPercent * kPercent);
  }
  return properties;
}

int call_set_properties(const std::string& unit, const LimitsUpdate& update, sd_bus_error& error) {
  sd_bus* bus = nullptr;
  int result = sd_bus_open_system(&bus);
  const std::unique_ptr<sd_bus, decltype(&sd_bus_close_unref)> bus_owner(bus, sd_bus_close_unref);
  sd_bus_message* call = nullptr;
  if (result >= 0) {
    result =
        sd_bus_message_new_method_call(bus, &call, "org.freedesktop.systemd1", "/org/freedesktop/systemd1",
                                       "org.freedesktop.systemd1.Manager", "SetUnitProperties");
  }
  const std::unique_ptr<sd_bus_message, decltype(&sd_bus_message_unref)> call_owner(call,
                                                                                    sd_bus_message_unref);
  if (result >= 0) result = sd_bus_message_append(call, "sb", unit.c_str(), /*until reboot*/ 1);
  if (result >= 0) result = sd_bus_message_open_container(call, 'a', "(sv)");
  for (const auto& [name, value] : properties_of(update)) {
    if (result >= 0) result = sd_bus_message_append(call, "(sv)", name, "t", value);
  }
  if (result >= 0) result = sd_bus_message_close_container(call);
  return result >= 0 ? sd_bus_call(bus, call, kCallTimeoutMicroseconds, &error, nullptr) : result;
}

}  // namespace

absl::Status set_unit_limits(const std::string& unit, const LimitsUpdate& update) {
  sd_bus_error error{};
  const int result = call_set_properties(unit, update, error);
  if (result >= 0) return absl::OkStatus();
  if (sd_bus_error_is_set(&error) == 0) sd_bus_error_set_errno(&error, result);
  auto status = absl::UnavailableError(fmt::format("systemd did not change {}: {}", unit,
                                                   error.message != nullptr ? error.message : error.name));
  sd_bus_error_free(&error);
  return status;
}

}  // namespace plimsoll::cgroups
