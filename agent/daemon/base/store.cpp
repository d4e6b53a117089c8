#include "agent/daemon/base/store.h"

#include <spdlog/spdlog.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "agent/serving/process.h"

namespace nlohmann {

template <class Value>
struct adl_serializer<std::optional<Value>> {
  static void to_json(json& out, const std::optional<Value>& value) { out = value ? json(*value) : json(); }
  static void from_json(const json& in, std::optional<Value>& value) {
    value = in.is_null() ? std::nullopt : std::optional(in.get<Value>());
  }
};

template <class Unit>
struct adl_serializer<plimsoll::Amount<Unit>> {
  static void to_json(json& out, plimsoll::Amount<Unit> amount) { out = amount.count; }
  static void from_json(const json& in, plimsoll::Amount<Unit>& amount) { in.get_to(amount.count); }
};

template <>
struct adl_serializer<plimsoll::WallTime> {
  using Milliseconds = std::chrono::milliseconds;
  static void to_json(json& out, plimsoll::WallTime time) { out = time.time_since_epoch() / Milliseconds(1); }
  static void from_json(const json& in, plimsoll::WallTime& time) {
    time = plimsoll::WallTime(Milliseconds(in.get<std::int64_t>()));
  }
};

}  // namespace nlohmann

// These names are the file format. A field that a file lacks keeps its default, so fields can be added
// freely.
#define STORED NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT

namespace plimsoll {
NLOHMANN_JSON_SERIALIZE_ENUM(Qos, {{Qos::kGuaranteed, "Guaranteed"},
                                   {Qos::kBurstable, "Burstable"},
                                   {Qos::kBestEffort, "BestEffort"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Role,
                             {{Role::kMain, "main"}, {Role::kSidecar, "sidecar"}, {Role::kInit, "init"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Owner, {{Owner::kKubelet, "kubelet"}, {Owner::kRuntime, "runtime"}})
STORED(Allowance<Bytes>, request, limit)
STORED(Allowance<Millicores>, request, limit)
STORED(Resources, cpu, memory)
STORED(Container, name, role, resources, restarts_for_cpu, restarts_for_memory, stop_signal)
STORED(Pod, uid, namespace_name, name, workload, owner, qos, priority, is_static, restarts_always,
       annotations, containers, pod_level, cpu_overhead, memory_overhead, storage_request, finished)
}  // namespace plimsoll

namespace plimsoll::kube {
STORED(Node, uid, allocatable_cpu, allocatable_memory)
}

namespace plimsoll::resize {
NLOHMANN_JSON_SERIALIZE_ENUM(Cause, {{Cause::kManual, "manual"},
                                     {Cause::kRecommendation, "recommendation"},
                                     {Cause::kRescue, "rescue"},
                                     {Cause::kCpuRelief, "cpu-relief"}})
STORED(History, original, resting, latest)
STORED(Plan, from, to, restarts)
STORED(Target, cpu, memory, requests_only)
STORED(Recommendation, namespace_name, name, workload, containers)
}  // namespace plimsoll::resize

namespace plimsoll::daemon {

STORED(KnownPods, by_uid, node)
STORED(EvictionIntent, namespace_name, name, owner, message, time)
STORED(EvictionIntents, by_uid, recent)
STORED(SoftEvictions, recent)
STORED(Admission, from, ceiling, record_first, refusal, earlier_ceiling)
STORED(ResizeIntent, cause, plan, record_first, applied, histories_before, reason, problem)
STORED(ResizeAccount, histories, admissions, intent, generation)
STORED(ResizeAccounts, by_uid)
STORED(Switches, paused, fleet_paused)
STORED(KeptTarget, revision, recommendation, allow_restart, outcome, reason, message)
STORED(KeptTargets, by_uid)

namespace {

using cgroups::Path;
using nlohmann::json;

constexpr std::size_t kLargestFile = 64 << 20;

template <class State>
std::string encode(const State& state) {
  return json(state).dump(-1, ' ', false, json::error_handler_t::replace);
}

std::string versioned(const std::string& state) {
  return fmt::format("{{\"version\":{},\"state\":{}}}\n", Store::kFormatVersion, state);
}

// Pod by pod, because the tree of a whole node's pods would double the daemon's memory.
std::string encode(const KnownPods& known) {
  std::string pods;
  for (const auto& [uid, pod] : known.by_uid)
    pods += fmt::format("{}{}:{}", pods.empty() ? "" : ",", encode(uid), encode(pod));
  return fmt::format(R"({{"by_uid":{{{}}},"node":{}}})", pods, encode(known.node));
}

}  // namespace

template <class State>
std::string encode_note(const State& state) {
  return versioned(encode(state));
}

template <class State>
std::optional<State> decode_note(const std::string& text) {
  const json note = json::parse(text, nullptr, /*allow_exceptions=*/false);
  try {
    if (note.contains("version") && note["version"] == Store::kFormatVersion)
      return note.at("state").get<State>();
  } catch (const json::exception& error) {
    spdlog::error("cannot use the note on a pod's cgroup: {}", error.what());
  }
  return std::nullopt;
}

template <class State>
State Store::load() const {
  const Path path = directory_ / State::kFile;
  const auto text = cgroups::read_file(path, kLargestFile);
  if (absl::IsNotFound(text.status())) return {};
  std::string problem = message_of(text.status());
  try {
    if (text.ok()) {
      const json file = json::parse(*text);
      if (file.at("version") == kFormatVersion) return file.at("state").get<State>();
      problem = fmt::format("its format is version {}, and this release reads version {}",
                            file["version"].dump(), kFormatVersion);
    }
  } catch (const json::exception& error) {
    problem = error.what();
  }
  const Path aside = fmt::format("{}.unread-{}", path.string(), WallClock::now().time_since_epoch() / 1s);
  ::rename(path.c_str(), aside.c_str());
  spdlog::error("cannot use {}, which is kept as {}: {}", path.string(), aside.filename().string(), problem);
  return {};
}

template <class State>
Status Store::save(const State& state) const {
  Status status = replace_file(directory_ / State::kFile, versioned(encode(state)));
  if (!status.ok()) spdlog::error("{}", message_of(status));
  return status;
}

template std::string encode_note(const EvictionIntent&);
template std::string encode_note(const ResizeAccount&);
template std::optional<EvictionIntent> decode_note(const std::string&);
template std::optional<ResizeAccount> decode_note(const std::string&);
template KnownPods Store::load() const;
template EvictionIntents Store::load() const;
template SoftEvictions Store::load() const;
template ResizeAccounts Store::load() const;
template KeptTargets Store::load() const;
template Switches Store::load() const;
template Status Store::save(const KnownPods&) const;
template Status Store::save(const EvictionIntents&) const;
template Status Store::save(const SoftEvictions&) const;
template Status Store::save(const ResizeAccounts&) const;
template Status Store::save(const KeptTargets&) const;
template Status Store::save(const Switches&) const;

}  // namespace plimsoll::daemon
