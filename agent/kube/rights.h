#pragma once

#include <array>
#include <string_view>

namespace plimsoll::kube {

// An RBAC right in the core API group. The resource may end in a subresource.
struct Right {
  std::string_view verb;
  std::string_view resource;
};

inline constexpr auto kRights = std::to_array<Right>({
    {"get", "pods"},
    {"list", "pods"},
    {"watch", "pods"},
    {"patch", "pods/status"},
    {"patch", "pods/resize"},
    {"get", "nodes"},
    {"list", "nodes"},
    {"watch", "nodes"},
    {"patch", "nodes"},
    {"patch", "nodes/status"},
    {"create", "events"},
    {"get", "namespaces"},
    {"list", "resourcequotas"},
});

// Only a soft line needs it.
inline constexpr Right kEvictionRight{"create", "pods/eviction"};

}  // namespace plimsoll::kube
