#include "agent/daemon/serve/metrics.h"

#include <httplib.h>
#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include "agent/daemon/serve/views.h"

namespace plimsoll::daemon {
namespace {

using prometheus::MetricType;

class Exposition {
 public:
  // Samples of one name must be added one after another.
  template <class Number>
  void add(std::string_view name, const char* help, Number value,
           std::vector<prometheus::ClientMetric::Label> labels = {}) {
    const std::string full_name = fmt::format("plimsoll_{}", name);
    if (families_.empty() || families_.back().name != full_name) {
      families_.push_back(
          {full_name, help, name.ends_with("_total") ? MetricType::Counter : MetricType::Gauge});
    }
    prometheus::ClientMetric& sample = families_.back().metric.emplace_back();
    sample.label = std::move(labels);
    sample.counter.value = sample.gauge.value = static_cast<double>(value);
  }

  std::string text() const { return prometheus::TextSerializer().Serialize(families_); }

 private:
  std::vector<prometheus::MetricFamily> families_;
};

void add_signals(const v1::StatusReply& status, Exposition& out) {
  const auto add = [&](const char* name, const char* help, double (v1::SignalStatus::*value)() const) {
    for (const v1::SignalStatus& signal : status.signals())
      out.add(name, help, (signal.*value)(), {{"signal", signal.name()}});
  };
  add("memory_available_bytes", "Memory that the kernel can hand out.", &v1::SignalStatus::available_bytes);
  add("memory_kubelet_available_bytes", "The same by kubelet's formula.",
      &v1::SignalStatus::kubelet_available_bytes);
  add("memory_line_bytes", "The hard line in force.", &v1::SignalStatus::line_bytes);
  for (const v1::LevelStatus& level : status.levels())
    out.add("signal_available", "Bytes, inodes or tasks left, for disks and PIDs.", level.available(),
            {{"signal", level.name()}});
  for (const v1::LevelStatus& level : status.levels())
    out.add("signal_line", "The hard line in force, in the same unit.", level.line(),
            {{"signal", level.name()}});
}

std::string render(Daemon& daemon) {
  const v1::StatusReply status = view_status(daemon);
  const GuardLink& guard = daemon.guard.link();
  const Recorder& recorder = daemon.recorder;
  Exposition out;
  out.add("armed", "1 while the guard runs and knows the node's pods.", status.armed());
  out.add("paused", "1 while paused or in a dry run.", !daemon.mode.acting());
  out.add("eviction_cap_reached", "1 while the cap has left the node to kubelet.", guard.capped.load());
  for (const auto& [part, health] : {std::pair{"guard", &status.guard()},
                                     {"probes", &status.probes()},
                                     {"runtime", &status.runtime()},
                                     {"api_server", &status.api_server()}}) {
    out.add("healthy", "1 while the part works.", health->ok(), {{"part", part}});
  }
  out.add("pods", "Pods on the node.", status.pods());
  add_signals(status, out);
  out.add("evictions_total", "Pods evicted.", recorder.count(kind::kEvict));
  out.add("dry_run_evictions_total", "Pods that would have been evicted.", recorder.count(kind::kWouldEvict));
  out.add("incurable_shortages_total", "Reports of a shortage that no eviction cures.",
          recorder.count(kind::kNoCure));
  for (const auto& [by, missed] :
       {std::pair{"kernel", kind::kKernelOomKill}, {"kubelet", kind::kKubeletEviction}}) {
    out.add("missed_total", "Times that the kernel or kubelet acted on a pod.", recorder.count(missed),
            {{"by", by}});
  }
  out.add("rescues_total", "Memory limits lifted before an OOM kill.", recorder.count(kind::kRescue));
  out.add("rescues_refused_total", "Rescues that could not be armed or made.",
          recorder.count(kind::kRescueRefused));
  out.add("brakes_armed", "Containers with a brake on.",
          std::ranges::count(status.brakes(), "armed", &v1::BrakeStatus::state));
  using End = Outcome::End;
  for (const End end :
       {End::kDone, End::kUnchanged, End::kPlanned, End::kRefused, End::kPending, End::kFailed}) {
    out.add("resizes_total", "Resizes, by how they ended.", daemon.pipeline.count(end),
            {{"outcome", std::string(name_of(end))}});
  }
  out.add("unfinished", "Evictions and resizes under way.", status.unfinished_size());
  for (const auto& [cause, count] : {std::pair{"timer", &guard.timer_wakeups},
                                     {"probe", &guard.probe_wakeups},
                                     {"event", &guard.event_wakeups}}) {
    out.add("guard_wakeups_total", "Times that the guard woke, by cause.", count->load(), {{"cause", cause}});
  }
  out.add("decision_seconds", "Time to read every pod and decide, the last time.",
          seconds_in(guard.decision_time));
  return out.text();
}

class HttpServer final : public MetricsServer {
 public:
  explicit HttpServer(Daemon& daemon) {
    const auto answer = [](httplib::Response& response, bool ok, const char* otherwise) {
      response.status = ok ? 200 : 503;
      response.set_content(ok ? "ok\n" : otherwise, "text/plain");
    };
    server_.new_task_queue = [] { return new httplib::ThreadPool(2); };
    server_.set_keep_alive_max_count(1).set_keep_alive_timeout(1).set_read_timeout(2).set_payload_max_length(
        0);
    server_.Get("/metrics", [&daemon](const auto&, httplib::Response& response) {
      response.set_content(render(daemon), "text/plain; version=0.0.4");
    });
    server_.Get("/healthz", [&daemon, answer](const auto&, auto& response) {
      answer(response, daemon.warden.guard_is_running(), "the guard is not running\n");
    });
    server_.Get("/readyz", [&daemon, answer](const auto&, auto& response) {
      answer(response, daemon.armed(), "the guard is not armed\n");
    });
  }

  ~HttpServer() override {
    // A stop before the listener has begun would be lost.
    while (thread_.joinable() && !finished_ && !server_.is_running()) std::this_thread::yield();
    server_.stop();
  }

  Status listen(const std::string& host, int port) {
    if (!server_.bind_to_port(host, port))
      return cgroups::errno_status(fmt::format("metrics-address: cannot listen on {}:{}", host, port));
    thread_ = std::jthread([this] {
      server_.listen_after_bind();
      finished_ = true;
    });
    return absl::OkStatus();
  }

 private:
  httplib::Server server_;
  std::atomic<bool> finished_ = false;
  std::jthread thread_;
};

}  // namespace

Result<std::unique_ptr<MetricsServer>> MetricsServer::start(Daemon& daemon) {
  if (daemon.settings.metrics_host.empty()) return nullptr;
  auto server = std::make_unique<HttpServer>(daemon);
  RETURN_IF_ERROR(server->listen(daemon.settings.metrics_host, daemon.settings.metrics_port));
  return server;
}

}  // namespace plimsoll::daemon
