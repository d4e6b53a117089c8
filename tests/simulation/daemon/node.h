#pragma once

// A node with its kernel, runtime, kubelet and API server, as far as the daemon can tell them from real ones.

#include <list>
#include <map>
#include <memory>

#include "agent/model/pod.h"
#include "cgroups/file.h"
#include "cri/client.h"
#include "tests/simulation/simulation.h"

namespace plimsoll::simulation {

inline constexpr std::int64_t kMebibyte = 1 << 20;
inline constexpr std::int64_t kMemory = 3000 * kMebibyte;
inline constexpr std::int64_t kLine = 300 * kMebibyte;
inline constexpr std::int64_t kCpuPeriod = 100'000;
// Nothing can exist there, so no path of the simulation's is a real file.
inline constexpr const char* kPodsParent = "/dev/null/kubepods";
inline constexpr const char* kStateDirectory = "/dev/null/state";

struct SimulatedPod;
struct SimulatedContainer;

struct Cgroup {
  std::string path;
  std::uint64_t id = 0;
  bool removed = false;
  // Null for what is above it.
  SimulatedPod* pod = nullptr;
  SimulatedContainer* container = nullptr;
  std::int64_t held = 0;
  std::int64_t memory_max = cgroups::kUnlimited;
  std::int64_t memory_high = cgroups::kUnlimited;
  std::int64_t times_braked = 0;
  std::int64_t cpu_quota = cgroups::kUnlimited;
  std::int64_t cpu_microseconds = 0;
  std::int64_t periods = 0;
  std::int64_t throttled_periods = 0;
  std::map<std::string, std::string> notes;
};

struct SimulatedContainer {
  std::string name;
  std::string id;
  // Null while it does not run.
  std::shared_ptr<Cgroup> cgroup;
  Time starts_at;
  // The runtime's own copy.
  cri::Resources stored;
  std::int64_t growth_per_second = 0;
  std::int64_t wanted_millicores = 0;
  Duration braked_for{};
  // The highest limits that a person or a recommendation has asked for.
  Bytes asked_memory;
  Millicores asked_cpu;
};

struct SimulatedPod {
  // As the API server has it.
  Pod object;
  bool is_protected = false;
  // Of the limits; one if the pod has not opted in.
  int ceiling_factor = 1;
  std::shared_ptr<Cgroup> cgroup;
  std::vector<SimulatedContainer> containers;
  Time kubelet_looks_at;
  Time torn_down_at = Time::max();
  // By the daemon, which must then see to it that the pod is marked.
  bool killed = false;

  bool runs() const {
    return std::ranges::any_of(containers, [](const auto& c) { return c.cgroup != nullptr; });
  }
};

// Until when each lasts.
struct Faults {
  Time api_down;
  Time watch_stalled;
  Time resizes_denied;
  Time runtime_down;
  Time kubelet_down;
  Time disk_full;
};

class Node {
 public:
  explicit Node(Random& source);

  void advance(Duration span);
  void begin_outage();
  std::int64_t available() const;
  SimulatedPod* find_pod(const std::string& uid);
  SimulatedContainer* find_container(const std::string& id);
  SimulatedPod* any_pod();
  // New values for one container, which a person might ask for. They may be wrong in any way.
  ResourcesByContainer any_wish(const Pod& pod);

  void change_spec(SimulatedPod& pod, const ResourcesByContainer& changes);
  void update_container(SimulatedContainer& container, const cri::Resources& update);
  void end_processes(SimulatedPod& pod);

  Random& random;
  // Without it there is no new fault, pod, growth or order.
  bool stormy = true;
  const bool has_quota = random.one_in(3);
  // They differ between episodes, so that some meet one trouble again and again.
  const int crash_odds = random.one_of({25, 150, 1000});
  const int deferral_odds = random.one_of({2, 10});
  const int loss_odds = random.one_of({4, 30});
  const Duration between_outages = random.one_of({6s, 15s, 60s});
  Faults faults;
  std::list<SimulatedPod> pods;
  std::map<std::string, std::shared_ptr<Cgroup>> cgroups;
  std::int64_t idle_microseconds = 0;
  // In this step. The daemon's first kill may well end the shortage that its second is for.
  std::int64_t available_before_daemon = kMemory;
  // These rise with each change.
  std::uint64_t objects_version = 1;
  std::uint64_t cgroups_version = 1;

  // The state directory.
  std::map<std::string, std::string> stored;

 private:
  std::shared_ptr<Cgroup> add_cgroup(const std::string& path);
  void remove_cgroup(std::shared_ptr<Cgroup>& cgroup);
  Resources any_resources(Qos qos);
  void add_pod();
  void end_container(SimulatedContainer& container);
  void run_container(SimulatedContainer& container, Duration span);
  void act_as_kubelet(SimulatedPod& pod);
  void actuate_resize(SimulatedPod& pod);

  std::uint64_t last_id_ = 0;
  std::int64_t outside_ = 500 * kMebibyte;
};

// The one of the running episode, for the stand-ins.
Node& node();

}  // namespace plimsoll::simulation
