#include "agent/serving/logging.h"

#include <grpc/support/log.h>
#include <spdlog/async.h>
#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>

#include "agent/model/text.h"

namespace plimsoll {
namespace {

// The message, escaped so that it stays one line and one value.
class EscapedMessage final : public spdlog::custom_flag_formatter {
 public:
  explicit EscapedMessage(bool as_json) : as_json_(as_json) {}

  void format(const spdlog::details::log_msg& entry, const std::tm& /*time*/,
              spdlog::memory_buf_t& line) override {
    const std::string_view message(entry.payload.data(), entry.payload.size());
    line.append(as_json_
                    ? nlohmann::json(message).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace)
                    : printable(message));
  }

  std::unique_ptr<custom_flag_formatter> clone() const override {
    return std::make_unique<EscapedMessage>(as_json_);
  }

 private:
  bool as_json_;
};

// It may still speak after the log has been shut down.
void log_for_grpc(gpr_log_func_args* entry) {
  if (const auto logger = spdlog::default_logger())
    logger->log(entry->severity == GPR_LOG_SEVERITY_ERROR ? spdlog::level::warn : spdlog::level::debug,
                "gRPC: {}", entry->message);
}

}  // namespace

void start_logging(bool as_json, const std::string& level) {
  spdlog::init_thread_pool(/*q_size=*/256, /*thread_count=*/1);
  spdlog::set_default_logger(spdlog::create_async_nb<spdlog::sinks::stderr_sink_mt>("plimsoll"));
  auto formatter = std::make_unique<spdlog::pattern_formatter>(spdlog::pattern_time_type::utc);
  formatter->add_flag<EscapedMessage>('*', as_json)
      .set_pattern(as_json ? R"({"time":"%Y-%m-%dT%T.%eZ","level":"%l","message":%*})"
                           : "%Y-%m-%dT%T.%eZ %l %*");
  spdlog::set_formatter(std::move(formatter));
  spdlog::set_level(spdlog::level::from_str(level));
  gpr_set_log_function(log_for_grpc);
}

}  // namespace plimsoll
