{{- if .Values.daemon.enabled }}
apiVersion: v1
kind: ConfigMap
{{ include "plimsoll.metadata" (list . "plimsolld") }}
data:
  config.yaml: |
    {{- merge (dict "dry-run" .Values.dryRun) .Values.daemon.config | toYaml | nindent 4 }}
---
apiVersion: apps/v1
kind: DaemonSet
{{ include "plimsoll.metadata" (list . "plimsolld") }}
spec:
  selector: {matchLabels: {app.kubernetes.io/name: plimsolld}}
  # The old daemon hands over to the new one, and takes the node back if that fails.
  updateStrategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 10%, maxUnavailable: 0}}
  template:
    metadata:
      labels: {app.kubernetes.io/name: plimsolld, app.kubernetes.io/part-of: plimsoll}
      annotations: {{ toJson .Values.daemon.podAnnotations }}
    spec:
      serviceAccountName: plimsolld
      priorityClassName: system-node-critical
      # To signal pods' processes, find kubelet, and measure the node's files.
      hostPID: true
      {{- include "plimsoll.placement" (list . .Values.daemon) | nindent 6 }}
      containers:
        - name: plimsolld
          {{- include "plimsoll.image" . | nindent 10 }}
          command:
            - plimsolld
            - --config=/etc/plimsoll/config/config.yaml
            - --watch-config
            - --handover
            - --runtime-endpoint=/run/runtime/{{ base .Values.daemon.runtimeSocket }}
            - --metrics-address=:9742
            {{- if .Values.aggregator.enabled }}
            - --aggregator=plimsoll-aggregator.{{ .Release.Namespace }}.svc:9743
            - --aggregator-ca=/etc/plimsoll/aggregator/ca.crt
            - --aggregator-token-file=/etc/plimsoll/aggregator/token
            {{- end }}
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            # Its memory is locked, so what each thread's cache of freed blocks gathers would never go back.
            - {name: GLIBC_TUNABLES, value: "glibc.malloc.tcache_count=0:glibc.malloc.mxfast=0"}
          ports: [{name: metrics, containerPort: 9742}]
          resources: {{ toJson .Values.daemon.resources }}
          {{- include "plimsoll.probes" . | nindent 10 }}
          securityContext:
            runAsUser: 0
            runAsGroup: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [BPF, PERFMON, KILL, IPC_LOCK, SYS_NICE, SYS_PTRACE, SYS_RESOURCE, DAC_READ_SEARCH]
            seccompProfile: {type: RuntimeDefault}
            # The runtimes' own profiles forbid writing to cgroups, and signalling other containers.
            appArmorProfile: {type: Unconfined}
            seLinuxOptions: {type: spc_t}
          volumeMounts:
            - {name: config, mountPath: /etc/plimsoll/config, readOnly: true}
            {{- if .Values.aggregator.enabled }}
            - {name: aggregator, mountPath: /etc/plimsoll/aggregator, readOnly: true}
            {{- end }}
            - {name: cgroups, mountPath: /sys/fs/cgroup}
            - {name: runtime, mountPath: /run/runtime, readOnly: true}
            - {name: dbus, mountPath: /run/dbus, readOnly: true}
            - {name: socket, mountPath: /run/plimsoll}
            - {name: state, mountPath: /var/lib/plimsoll}
      volumes:
        - {name: config, configMap: {name: plimsolld}}
        {{- if .Values.aggregator.enabled }}
        - name: aggregator
          projected:
            sources:
              - serviceAccountToken: {path: token, audience: plimsoll, expirationSeconds: 3600}
              # The aggregator writes it, and no daemon waits for that.
              - configMap: {name: plimsoll-ca, optional: true}
        {{- end }}
        - {name: cgroups, hostPath: {path: /sys/fs/cgroup, type: Directory}}
        # Directories, because a restart makes a new socket.
        - {name: runtime, hostPath: {path: {{ dir .Values.daemon.runtimeSocket | quote }}, type: Directory}}
        - {name: dbus, hostPath: {path: /run/dbus, type: DirectoryOrCreate}}
        - {name: socket, hostPath: {path: /run/plimsoll, type: DirectoryOrCreate}}
        - {name: state, hostPath: {path: /var/lib/plimsoll, type: DirectoryOrCreate}}
{{- end }}
