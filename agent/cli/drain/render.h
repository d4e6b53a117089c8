#pragma once

#include "agent/cli/drain/evictions.h"
#include "agent/drain/forecast.h"

namespace plimsoll::drain {

// What a command did, or would do.
struct Account {
  struct Row {
    std::string pod;
    std::string node;
    Qos qos = Qos::kBestEffort;
    std::string outcome;
    std::vector<Reason> reasons;
    std::vector<std::string> missing_flags;
  };

  std::vector<std::string> nodes;
  bool dry_run = false;
  std::vector<Row> pods;
  std::string error;
};

std::string render_json(const Account& account);
std::string render_forecast(const Account& account);
// A line of progress. `gone` of `all` pods are gone by now.
std::string render_step(const Eviction& eviction, std::size_t gone, std::size_t all);

std::string_view name_of(Eviction::Stage stage);
// The first few, and how many more there are.
std::string some_of(const std::vector<std::string>& items);

}  // namespace plimsoll::drain
