#pragma once

#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <stop_token>
#include <string>

#include "agent/kube/http.h"

namespace plimsoll::kube {

// What a watch tells its owner, on the watching thread. The functions that take an object may throw a JSON
// error, which counts as a failed request.
struct WatchHandler {
  // A listing begins, yields its objects and, if it is complete, replaces all that was known.
  std::function<void()> list_started;
  std::function<void(const nlohmann::json&)> listed;
  std::function<void()> list_finished;
  std::function<void(const nlohmann::json&, bool deleted)> changed;
  std::function<void(const Status&)> health;
};

struct WatchOptions {
  // The quicker first listing, from the server's cache, may come as one reply however long it is.
  bool always_paged = false;
  bool with_managed_fields = false;
  // 0 asks for all at once.
  int page_size = 500;
};

// Lists and then watches the objects at `path` that `field_selector` picks, by client-go's rules, until
// `stop`.
void list_and_watch(Http& http, const std::string& path, const std::string& field_selector,
                    const WatchHandler& handler, const std::stop_token& stop, WatchOptions options = {});

// One listing of them, fresh and in pages, with no retry. `visit` may throw a JSON error.
Status list_once(Http& http, const std::string& path, const std::string& field_selector,
                 const std::function<void(const nlohmann::json&)>& visit, WatchOptions options = {});

}  // namespace plimsoll::kube
