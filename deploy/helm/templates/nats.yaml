{{- $v := .Values }}{{ $nats := $v.nats }}{{ $clustered := gt (int $nats.replicas) 1 }}
{{- $users := include "clubhaul.natsUsersConfig" . }}
{{- $server := include "clubhaul.natsServerConfig" . }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "clubhaul.metadata" (list . "nats") | nindent 2 }}
data:
  users.conf: |
    {{- $users | nindent 4 }}
{{- if not $nats.url }}
{{- if and $v.hostNetwork (or $clustered (gt (int $v.replicas) 1)) }}
{{- fail "With hostNetwork, everything runs on the node of the chart's NATS. Set replicas and nats.replicas to 1, or set nats.url." }}
{{- end }}
{{- with lookup "apps/v1" "StatefulSet" .Release.Namespace "clubhaul-nats" }}
{{- if ne $clustered (toJson .spec.template | contains "ROUTE_0") }}{{ fail (include "clubhaul.natsResize" $) }}{{ end }}
{{- end }}
  nats.conf: |
    {{- $server | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "clubhaul.metadata" (list . "nats") | nindent 2 }}
spec:
  selector:
    {{- include "clubhaul.selector" "nats" | nindent 4 }}
  ports:
  - {name: client, port: 4222}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "clubhaul.metadata" (list . "nats" "nats-peers") | nindent 2 }}
spec:
  clusterIP: None
  # No node is ready until the nodes have found each other.
  publishNotReadyAddresses: true
  selector:
    {{- include "clubhaul.selector" "nats" | nindent 4 }}
  ports:
  - {name: routes, port: 6222}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "clubhaul.metadata" (list . "nats") | nindent 2 }}
spec:
  replicas: {{ $nats.replicas }}
  serviceName: clubhaul-nats-peers
  podManagementPolicy: Parallel
  {{- if $clustered }}
  # Time for a restarted node to catch up before the next one stops.
  minReadySeconds: 20
  {{- end }}
  selector:
    matchLabels:
      {{- include "clubhaul.selector" "nats" | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "clubhaul.selector" "nats" | nindent 8 }}
      annotations:
        clubhaul.dev/config: {{ sha256sum (print $users $server) | quote }}
    spec:
      {{- include "clubhaul.pod" . | nindent 6 }}
      automountServiceAccountToken: false
      affinity:
        {{- include "clubhaul.spread" "nats" | nindent 8 }}
      {{- if $nats.persistence.enabled }}
      {{- /* Helm sees neither the volumes of a removed release nor, under Argo CD, anything at all. */}}
      initContainers:
      - name: check-volume
        {{- if contains "alpine" $nats.image }}
        {{- /* It has a shell, and unlike ours it does not change, and so restart NATS, with every release. */}}
        image: {{ quote $nats.image }}
        {{- include "clubhaul.restricted" . | nindent 8 }}
        {{- else }}
        {{- include "clubhaul.container" . | nindent 8 }}
        {{- end }}
        command: [sh, -c, {{ include "clubhaul.natsVolumeCheck" . | toJson }}]
        workingDir: /data
        resources: {{ toJson $v.resources.nats }}
        volumeMounts:
        - {name: data, mountPath: /data, readOnly: true}
      {{- end }}
      containers:
      - name: nats
        image: {{ quote $nats.image }}
        {{- include "clubhaul.restricted" . | nindent 8 }}
        command: [nats-server, --config, /etc/nats/nats.conf]
        env:
        - name: POD_NAME
          valueFrom: {fieldRef: {fieldPath: metadata.name}}
        {{- range $user := splitList " " (include "clubhaul.natsUsers" .) }}
        - name: {{ include "clubhaul.passwordVariable" $user }}
          {{- if eq (include "clubhaul.passwordNamespace" (list $ $user)) $.Release.Namespace }}
          valueFrom: {secretKeyRef: {name: clubhaul-nats-{{ $user }}, key: password}}
          {{- else }}
          valueFrom: {secretKeyRef: {name: clubhaul-nats-hashes, key: {{ $user }}}}
          {{- end }}
        {{- end }}
        {{- range $clustered | ternary (until (int $nats.replicas)) list }}
        - name: ROUTE_{{ . }}
          value: '"nats://route:$(PASSWORD_ROUTE)@clubhaul-nats-{{ . }}.clubhaul-nats-peers.{{ $.Release.Namespace }}.svc:6222"'
        {{- end }}
        ports:
        - {name: client, containerPort: 4222}
        - {name: monitor, containerPort: 8222}
        {{- $host := ternary "host: 127.0.0.1, " "" $v.hostNetwork }}
        {{- /* The first node to get TLS or another authority has no peers, and the rollout must go on to them. */}}
        startupProbe: {httpGet: { {{- $host }}path: {{ ternary "/healthz?js-server-only=true" "/healthz" $clustered | quote }}, port: monitor}, periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 300}
        livenessProbe: {httpGet: { {{- $host }}path: "/healthz?js-enabled-only=true", port: monitor}, periodSeconds: 30, timeoutSeconds: 10}
        readinessProbe: {httpGet: { {{- $host }}path: "/healthz?js-server-only=true", port: monitor}, periodSeconds: 10, timeoutSeconds: 5}
        resources: {{ toJson $v.resources.nats }}
        volumeMounts:
        - {name: config, mountPath: /etc/nats, readOnly: true}
        - {name: data, mountPath: /data}
        - {name: tls, mountPath: /etc/nats-tls, readOnly: true}
      volumes:
      - {name: config, configMap: {name: clubhaul-nats}}
      - {name: tls, secret: {secretName: {{ include "clubhaul.natsTlsSecret" . | quote }}}}
  {{- if not $nats.persistence.enabled }}
      - {name: data, emptyDir: {}}
  {{- else }}
  volumeClaimTemplates:
  {{- /* The API server would add the kind, and Argo CD would take that for a change. */}}
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: data}
    spec:
      accessModes: [ReadWriteOnce]
      resources: {requests: {storage: {{ quote $nats.persistence.size }}}}
      {{- with $nats.persistence.storageClass }}
      storageClassName: {{ quote . }}
      {{- end }}
  {{- end }}
{{- end }}
