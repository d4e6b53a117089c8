groups:
  - name: plimsoll
    rules:
      - alert: PlimsollNotGuarding
        expr: plimsoll_armed == 0 or up{job="plimsolld"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} has only kubelet to guard it. Run `plimsoll doctor` there."
      - alert: PlimsollEvictionCapReached
        expr: max_over_time(plimsoll_eviction_cap_reached[10m]) == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.node }} needed more evictions than the cap allows. See `plimsoll events`."
      - alert: PlimsollCannotHelp
        expr: increase(plimsoll_incurable_shortages_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} has a shortage that no eviction cures. `plimsoll events` names the source."
      - alert: PlimsollPartUnhealthy
        expr: plimsoll_healthy{part=~"guard|runtime|api_server"} == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "On {{ $labels.node }}, {{ $labels.part }} does not work. Run `plimsoll doctor` there."
      - alert: PlimsollAggregatorDown
        expr: up{job="plimsoll-aggregator"} == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: VPAs and soft evictions have stopped. Hard evictions and rescues go on.
