#include "agent/aggregator/aggregator.h"

#include <spdlog/spdlog.h>

#include "agent/aggregator/adapters/metrics_server.h"
#include "agent/aggregator/vpa/operator.h"

namespace plimsoll::aggregator {

Aggregator::Aggregator(const Settings& given, std::optional<kube::Credentials> credentials, Secrets prepared,
                       History& opened)
    : settings(given),
      secrets(std::move(prepared)),
      history(opened),
      api(credentials ? std::make_unique<kube::Http>(*credentials) : nullptr) {
  spdlog::info("plimsoll-aggregator {} on {}; API server {}; {} containers in {}{}", PLIMSOLL_VERSION,
               settings.listen.text(), api ? api->server() : "none", history.key_count(),
               settings.state_dir.string(),
               fleet.dry_run()  ? "; dry run"
               : fleet.paused() ? "; paused"
                                : "");
  if (credentials)
    operator_ = std::make_unique<vpa::Operator>(settings, std::move(*credentials), fleet, history);
  fleet.start(operator_ ? operator_->hooks() : Fleet::Hooks{});
  if (api && !settings.metrics_api_address.host.empty()) {
    metrics_api_ = std::make_unique<adapters::MetricsServer>(
        adapters::MetricsServer::Parts{settings, *api, gate, *mirror(), fleet});
  }
  if (api && !secrets.own_authority.empty() && !settings.ca_config_map.empty())
    publisher_.start("authority", [this] { return publish(); });
}

Aggregator::~Aggregator() {
  metrics_api_.reset();
  publisher_.stop();
  fleet.stop();
}

const vpa::Overview* Aggregator::vpas() const { return operator_.get(); }

const cluster::Mirror* Aggregator::mirror() const { return operator_ ? &operator_->mirror() : nullptr; }

Duration Aggregator::live_window() const {
  const bool is_needed = !settings.metrics_api_address.host.empty() || !settings.keda_address.host.empty();
  return is_needed ? settings.usage_window : 0s;
}

Duration Aggregator::publish() {
  const Status status = publish_authority(*api, settings, secrets.own_authority);
  if (std::exchange(published_, status) != status && !status.ok())
    spdlog::error("ca-config-map: cannot publish the authority: {}", message_of(status));
  return status.ok() ? 1min : 5s;
}

}  // namespace plimsoll::aggregator
