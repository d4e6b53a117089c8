#pragma once

namespace plimsoll::kube {

// The webhook leaves these on a pod: the VPA's name, and "CONTAINER=BASE:BOOSTED,..." of CPU requests.
inline constexpr const char* kSizedAnnotation = "plimsoll.io/vpa";
inline constexpr const char* kBoostAnnotation = "plimsoll.io/cpu-boost";

}  // namespace plimsoll::kube
