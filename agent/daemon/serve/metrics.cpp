#include "agent/daemon/serve/metrics.h"

#include "agent/daemon/serve/views.h"
#include "agent/serving/exposition.h"

namespace plimsoll::daemon {
namespace {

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
  if (status.has_aggregator()) out.add("healthy", "", status.aggregator().ok(), {{"part", "aggregator"}});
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
  for (const auto end : {Outcome::End::kDone, Outcome::End::kUnchanged, Outcome::End::kPlanned,
                         Outcome::End::kRefused, Outcome::End::kPending, Outcome::End::kFailed}) {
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

}  // namespace

Result<std::unique_ptr<WebServer>> serve_metrics(Daemon& daemon) {
  const auto unless = [](bool ok, const char* problem) {
    return ok ? absl::OkStatus() : absl::UnavailableError(problem);
  };
  return serve_monitoring(
      daemon.settings.metrics_address,
      {[&daemon] { return render(daemon); },
       [&daemon, unless] { return unless(daemon.warden.guard_is_running(), "the guard is not running"); },
       [&daemon, unless] { return unless(daemon.armed(), "the guard is not armed"); }});
}

}  // namespace plimsoll::daemon
