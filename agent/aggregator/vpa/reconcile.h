#pragma once

// Decides all that is to be done about one namespace's VPAs. It does none of it.

#include <functional>

#include "agent/aggregator/vpa/recommender.h"
#include "agent/aggregator/vpa/rollout.h"

namespace plimsoll::aggregator::vpa {

struct Surroundings {
  const cluster::State& state;
  const Options& options;
  Amounts largest_node;
  bool webhook_ready = false;
  // If not empty, why nothing may be changed.
  std::string inactive;
  WallTime now;
  // Fills in what the pod's daemon has reported.
  std::function<void(Replica&)> ask_daemon;
  // By container.
  std::function<std::map<std::string, recommend::Advice>(const std::string& workload, recommend::Pace)>
      advice;
};

// What is remembered of one VPA from one time to the next.
struct Memory {
  std::string uid;
  Rollout rollout;
  // The reasons of those remarks that are no news, and whether Events could be sent for them.
  std::set<std::string> told;
  bool told_the_cluster = false;
  // The estimators' part of the status, which holds until that time or the VPA's next edit.
  kube::VpaStatus advised;
  WallTime advised_until;
  int advised_generation = 0;
  recommend::Pace advised_pace = recommend::Pace::kSteady;
  // Its pods could not be resized in place, so until then the advice must not move often.
  WallTime steady_until;
  // The status as it was when Plimsoll became its writer.
  std::optional<kube::VpaStatus> inherited;
  kube::VpaStatus sent;
  WallTime sent_at;
};

// By the VPA's name.
using Memories = std::map<std::string, Memory>;

struct Decisions {
  struct Eviction {
    std::string vpa;
    // With its name and UID.
    Pod pod;
    std::string why;
  };
  struct StatusWrite {
    std::string vpa;
    std::string patch;
  };
  struct News {
    std::string vpa;
    std::string vpa_uid;
    Remark remark;
  };

  std::vector<Summary> summaries;
  // All that stand, not only new ones.
  std::vector<Order> orders;
  std::vector<Eviction> evictions;
  std::vector<StatusWrite> statuses;
  std::vector<News> news;
  Duration wait = 1min;
};

Decisions reconcile(const std::string& namespace_name, const Surroundings& around, Memories& memories,
                    Budget& budget);

}  // namespace plimsoll::aggregator::vpa
