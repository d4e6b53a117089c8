#include "agent/kube/watch.h"

#include <condition_variable>
#include <random>

#include "agent/kube/json.h"

namespace plimsoll::kube {
namespace {

using nlohmann::json;

class Reflector {
 public:
  Reflector(Http& http, const std::string& path, const std::string& field_selector,
            const WatchHandler& handler, std::stop_token stop, WatchOptions options)
      : http_(http),
        base_(fmt::format("{}?fieldSelector={}", path, escape(field_selector))),
        handler_(handler),
        stop_(std::move(stop)),
        options_(options) {}

  void run() {
    while (!stop_.stop_requested()) {
      const Time started = Clock::now();
      const bool listing = version_.empty();
      const Status status = guarded([&] { return listing ? list() : watch(); });
      if (stop_.stop_requested()) return;
      if (Clock::now() - started > 1min) backoff_ = kShortestBackoff;
      const bool expired = absl::IsOutOfRange(status);
      if (!expired && (!status.ok() || listing)) handler_.health(status);
      // After any other failure the watch resumes from the last version seen.
      if (expired || absl::IsDataLoss(status) || absl::IsInvalidArgument(status) || absl::IsNotFound(status))
        version_.clear();

      // A watch that ends at once, even cleanly, must not turn into a busy loop.
      if (!status.ok() || (!listing && Clock::now() - started < 1s)) back_off();
    }
  }

  Status list_once() {
    return guarded([this] { return list(); });
  }

 private:
  static constexpr Duration kShortestBackoff = 800ms;
  static constexpr Duration kLongestBackoff = 30s;

  template <class Work>
  static Status guarded(Work work) {
    try {
      return work();
    } catch (const json::exception& error) {
      return senseless_reply(error);
    }
  }

  Result<std::string> get(Request request) {
    request.stop = stop_;
    retry_after_ = 0s;
    ASSIGN_OR_RETURN(Response response, http_.send(request));
    retry_after_ = response.retry_after;
    RETURN_IF_ERROR(status_of(response));
    return std::move(response.body);
  }

  // Hands over each item as it is parsed and drops it, so that a long list never sits in memory as a tree.
  json parse_page(const std::string& body) const {
    return json::parse(body, [this](int depth, json::parse_event_t event, json& parsed) {
      if (event == json::parse_event_t::key) return options_.with_managed_fields || parsed != "managedFields";
      if (depth != 2 || event != json::parse_event_t::object_end || !parsed.contains("metadata")) return true;
      handler_.listed(parsed);
      return false;
    });
  }

  Status list() {
    // Only the first listing may be stale. A later one must not go back in time, so it names no version.
    std::string position = ever_listed_ || options_.always_paged ? "" : "&resourceVersion=0";
    handler_.list_started();
    for (;;) {
      ASSIGN_OR_RETURN(
          const std::string body,
          get({.path = fmt::format("{}&limit={}{}", base_, options_.page_size, position), .timeout = 60s}));
      const json metadata = parse_page(body).at("metadata");
      const std::string next = metadata.value("continue", "");
      if (next.empty()) {
        version_ = metadata.at("resourceVersion");
        ever_listed_ = true;
        handler_.list_finished();
        return absl::OkStatus();
      }
      position = "&continue=" + escape(next);
    }
  }

  Status handle_event(std::string_view line) {
    const json event = json::parse(line);
    const json& object = event.at("object");
    const std::string type = event.at("type");
    if (type == "ERROR") {
      // A version that is too new for this server is mended like one that has expired: by a fresh listing.
      const bool too_new = object.value("message", "").contains("Too large resource version");
      return status_of({.code = too_new ? 410 : object.value("code", 500), .body = object.dump()});
    }
    if (type != "BOOKMARK") handler_.changed(object, type == "DELETED");
    version_ = object.at("metadata").at("resourceVersion");
    return absl::OkStatus();
  }

  Status watch() {
    const std::chrono::seconds lifetime(std::uniform_int_distribution(300, 600)(random_));
    Status status;
    const auto ended = get(
        {.path = fmt::format("{}&watch=true&allowWatchBookmarks=true&timeoutSeconds={}&resourceVersion={}",
                             base_, lifetime.count(), escape(version_)),
         .timeout = lifetime + 30s,
         .on_open = [this] { handler_.health(absl::OkStatus()); },
         .on_line =
             [&](std::string_view line) {
               status = guarded([&] { return handle_event(line); });
               return status.ok();
             }});
    status.Update(ended.status());
    return status;
  }

  void back_off() {
    const auto jittered = backoff_ * std::uniform_real_distribution(0.5, 1.0)(random_);
    const Duration wait = std::max(retry_after_, std::chrono::duration_cast<Duration>(jittered));
    backoff_ = std::min(backoff_ * 2, kLongestBackoff);
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_for(lock, stop_, wait, [] { return false; });
  }

  Http& http_;
  const std::string base_;
  const WatchHandler& handler_;
  const std::stop_token stop_;
  const WatchOptions options_;
  std::minstd_rand random_{std::random_device()()};
  // Empty when a listing is due.
  std::string version_;
  bool ever_listed_ = false;
  Duration backoff_ = kShortestBackoff;
  Duration retry_after_{};
};

}  // namespace

void list_and_watch(Http& http, const std::string& path, const std::string& field_selector,
                    const WatchHandler& handler, const std::stop_token& stop, WatchOptions options) {
  Reflector(http, path, field_selector, handler, stop, options).run();
}

Status list_once(Http& http, const std::string& path, const std::string& field_selector,
                 const std::function<void(const json&)>& visit, WatchOptions options) {
  options.always_paged = true;
  const WatchHandler handler{.list_started = [] {}, .listed = visit, .list_finished = [] {}};
  return Reflector(http, path, field_selector, handler, {}, options).list_once();
}

}  // namespace plimsoll::kube
