#pragma once

namespace plimsoll::api {

inline constexpr const char* kDefaultSocket = "/run/plimsoll/plimsoll.sock";

}  // namespace plimsoll::api
