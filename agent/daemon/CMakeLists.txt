add_library(
  daemon STATIC
  base/recorder.cpp
  base/store.cpp
  discovery/cluster_view.cpp
  discovery/directory.cpp
  discovery/kubelet_view.cpp
  discovery/runtime_view.cpp
  discovery/sandbox_pod.cpp
  disk/disk_guard.cpp
  disk/disk_sensor.cpp
  disk/leftovers.cpp
  disk/pod_survey.cpp
  disk/storage_limits.cpp
  disk/surveyor.cpp
  disk/sweeper.cpp
  evict/bookkeeper.cpp
  evict/decision_record.cpp
  evict/oom_watcher.cpp
  evict/pressure_flag.cpp
  evict/reclaimer.cpp
  evict/soft_evictor.cpp
  guard/evictor.cpp
  guard/guard.cpp
  guard/guard_thread.cpp
  guard/lifter.cpp
  guard/memory_sensor.cpp
  guard/pace.cpp
  guard/pid_sensor.cpp
  guard/realtime.cpp
  guard/warden.cpp
  resize/actuator.cpp
  resize/brake_keeper.cpp
  resize/cpu_reliever.cpp
  resize/execution.cpp
  resize/ledger.cpp
  resize/peak_tracker.cpp
  resize/pipeline.cpp
  resize/target_keeper.cpp
  serve/doctor.cpp
  serve/journal_stream.cpp
  serve/metrics.cpp
  serve/resize_request.cpp
  serve/service.cpp
  serve/views.cpp
  uplink/live_meter.cpp
  uplink/outbox.cpp
  uplink/summarizer.cpp
  uplink/uplink.cpp
  uplink/usage_meter.cpp
  daemon.cpp
  tenure.cpp)
target_link_libraries(daemon PUBLIC api cgroups cri ebpf journal kube serving threads PRIVATE dial)

add_executable(plimsolld main.cpp)
target_link_libraries(plimsolld PRIVATE daemon)
