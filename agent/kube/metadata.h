#pragma once

// What the metadata of any Kubernetes object says.

#include "agent/kube/json.h"
#include "agent/kube/selector.h"

namespace plimsoll::kube {

inline Labels labels_of(const nlohmann::json& object) {
  Labels labels;
  for (const auto& label : at(object, {"metadata", "labels"}).items()) labels[label.key()] = label.value();
  return labels;
}

// The owner reference, or null.
inline const nlohmann::json& controller_of(const nlohmann::json& object) {
  static const nlohmann::json kNone;
  for (const nlohmann::json& owner : at(object, {"metadata", "ownerReferences"})) {
    if (at(owner, {"controller"}) == true) return owner;
  }
  return kNone;
}

}  // namespace plimsoll::kube
